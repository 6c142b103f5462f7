"""Talks to model servers: one try, the sorting of its response, and the retries."""
