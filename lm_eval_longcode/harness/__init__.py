"""The only code that imports lm_eval: registration, the task class, the runner and the backend adapters."""
