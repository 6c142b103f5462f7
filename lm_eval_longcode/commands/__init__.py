"""The subcommands of `longcode`. Each module has `add_arguments` and `run`, and imports late."""
