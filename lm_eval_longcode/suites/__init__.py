"""The four suites' kinds of task. A new one is a module in its suite, a line in `KINDS`, and a file in task_yamls/."""

from lm_eval_longcode.core.registry import Registry
from lm_eval_longcode.suites.codeladder import callees, callers, find, flow
from lm_eval_longcode.suites.codereach.suite import CALL, SIGNATURE
from lm_eval_longcode.suites.graphcode import downstream, upstream
from lm_eval_longcode.suites.kind import Kind, Suite
from lm_eval_longcode.suites.longcodeu import cu_dfa, cu_p, cu_sa, dra, ldu, sre

__all__ = ["KINDS", "Kind", "Suite", "kinds_of", "suites"]

KINDS = Registry(
    "kind of task",
    [
        cu_p.CU_P,
        cu_dfa.CU_DFA,
        cu_sa.CU_SA,
        dra.DRA_T1,
        dra.DRA_T2,
        sre.SRE_T1,
        sre.SRE_T2,
        ldu.LDU,
        upstream.UPSTREAM_1HOP,
        upstream.UPSTREAM_2HOP,
        downstream.DOWNSTREAM_1HOP,
        downstream.DOWNSTREAM_2HOP,
        find.FIND,
        callers.CALLERS,
        callees.CALLEES,
        flow.FLOW,
        SIGNATURE,
        CALL,
    ],
    advice="If a newer lm-eval-longcode wrote it, upgrade.",
)


def suites() -> list[Suite]:
    return list(dict.fromkeys(kind.suite for kind in KINDS))


def kinds_of(suite: Suite) -> list[Kind]:
    return [kind for kind in KINDS if kind.suite == suite]
