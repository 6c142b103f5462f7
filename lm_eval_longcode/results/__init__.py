"""Finished runs: their folders, statistics, diagnosis and shared files."""
