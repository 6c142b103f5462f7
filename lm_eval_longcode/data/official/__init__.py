"""Readers for the datasets that the two benchmarks' authors published."""
