"""Replies made without a model. They show what a score means, and where a task can be gamed."""

BASELINES = ("oracle", "empty", "everything", "leftovers", "lexical")
