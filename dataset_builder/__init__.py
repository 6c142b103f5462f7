"""Builds LongCodeU and GraphCode datasets from any repositories."""
