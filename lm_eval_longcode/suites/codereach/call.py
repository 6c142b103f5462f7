"""Call: after a real caller's text up to the place of a call, the target is the callee's name."""

from lm_eval_longcode.suites.codereach.suite import probe_kind

CALL = probe_kind("call", "predict which function a real caller calls next")
