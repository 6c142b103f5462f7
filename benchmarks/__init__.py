"""Measurements of the project. They are run by hand, and no test depends on their timings."""
