"""The subcommands of `longcode-builder`. Each module has `add_arguments` and `run`, and imports late."""
