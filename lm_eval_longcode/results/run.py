"""`RunFile` has moved to `settings`."""

from lm_eval_longcode.results.settings import RunFile

__all__ = ["RunFile"]
