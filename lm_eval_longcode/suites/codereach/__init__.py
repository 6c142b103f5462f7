"""CodeReach: how much a model gains from a definition at a known distance."""
