"""One-turn samples outside the harness: prompts out to a batch API or another framework, and their replies in."""
