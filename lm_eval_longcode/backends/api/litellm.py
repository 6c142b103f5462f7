"""TO GO."""

from lm_eval_longcode.backends.api.chat import LiteLlmBackend

__all__ = ["LiteLlmBackend"]
