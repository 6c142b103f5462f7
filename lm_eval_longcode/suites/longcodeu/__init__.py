"""LongCodeU: eight kinds of question about a long context of Python code or documentation."""
