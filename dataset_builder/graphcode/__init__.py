"""Builds the GraphCode questions: a call graph, named filters, and an even sample."""
