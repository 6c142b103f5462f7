"""The task definitions that lm-evaluation-harness reads."""
