"""Builds the LongCodeU samples. Each task's module says how a question is chosen and what its gold is."""
