"""CodeReach's tasks, and the scores of their probes. `wording` has the text of each probe."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import NoReturn

from lm_eval_longcode.agent.episodes import LikelihoodEpisode
from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.record import ProbeRecord
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites.kind import BITS, Kind, Suite

CODEREACH = Suite(
    name="codereach",
    title="CodeReach",
    main_key="gain",
    other_keys=("exact_match", "bits_per_byte"),
    wording=Wording(no_context=lambda repo: ""),
    budgets=dict.fromkeys(WINDOWS, 0),
    episode=LikelihoodEpisode,
    unit=BITS,
    metric_title="gain",
    extent_title="reach",
    length_digits=4,
    languages=("python", "typescript", "rust"),
)


def probe_kind(name: str, asks: str) -> Kind:
    return Kind(
        name=name, suite=CODEREACH, title=name, asks=asks, answer="probes", format_reply="\n".join, grader=_refuse_reply
    )


def probe_scores(probes: Sequence[ProbeRecord]) -> dict[str, float]:
    """Return a sample's scores. `score` is its gain: the bits that a target costs after the twin, less its own."""
    return {
        "score": fmean(probe["twin_bits"] - probe["bits"] for probe in probes),
        "exact_match": fmean(probe["is_greedy"] for probe in probes),
        "bits_per_byte": sum(probe["bits"] for probe in probes) / sum(probe["bytes"] for probe in probes),
    }


def _refuse_reply(reply: str, gold: Gold) -> NoReturn:
    raise LongcodeError("CodeReach is scored by likelihood, so it has no reply to score. Run it with lm_eval.")


SIGNATURE = probe_kind("signature", "predict a function's parameter list from its name")
CALL = probe_kind("call", "predict which function a real caller calls next")
