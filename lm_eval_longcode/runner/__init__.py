"""Runs samples on a backend: scheduling, the reply cache, early stops and the bill."""
