"""Signature: after a stub that names a function, the target is its parameter list."""

from lm_eval_longcode.suites.codereach.suite import probe_kind

SIGNATURE = probe_kind("signature", "predict a function's parameter list from its name")
