"""The wording of the prompts. It never changes under one `PROMPT_VERSION`: recipes hold its hashes."""

PROMPT_VERSION = "1"
