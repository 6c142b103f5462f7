"""What the GraphCode kinds share."""

from __future__ import annotations

import functools
from typing import Literal

from lm_eval_longcode.agent.episodes import AgentEpisode
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.scoring.grading import grade_name_set
from lm_eval_longcode.scoring.names import answer_names, format_answer
from lm_eval_longcode.suites.graphcode.baselines import everything, leftovers
from lm_eval_longcode.suites.kind import Baseline, Kind, Suite

GRAPHCODE = Suite(
    name="graphcode",
    title="GraphCode",
    default_dataset="v1",
    main_key="f1",
    other_keys=("exact_match", "pass@0.5", "turns"),
    episode=AgentEpisode,
    rebuilds="GraphCode-Bench",
    languages=("python", "typescript"),
    has_official_data=True,
)


def stratum(direction: Literal["upstream", "downstream"], hops: int, lexical: Baseline) -> Kind:
    relation = "call a function" if direction == "upstream" else "a function calls"
    distance = "directly" if hops == 1 else f"within {hops} calls"
    return Kind(
        name=f"{direction}_{hops}hop",
        suite=GRAPHCODE,
        title=f"{direction} {hops}hop",
        asks=f"name, with the help of tools, the functions that {relation} {distance}",
        answer="names",
        format_reply=format_answer,
        grader=grade_name_set,
        baselines={"everything": everything, "leftovers": leftovers, "lexical": lexical},
        find_real_items=_real_names,
        has_depth=False,
        direction=direction,
        hops=hops,
    )


@functools.lru_cache(maxsize=8192)
def _defined_names(path: str, text: str) -> frozenset[str]:
    language = language_of(path)
    return frozenset(language.defined_names(text) if language else ())


def _real_names(sample: Sample, text: str) -> list[str]:
    """Return the reply's names that the tree defines a function of."""
    predicted = set(answer_names(text) or ())
    real = predicted.intersection([*sample.gold, *sample.neutral])
    if real != predicted:
        for path, source in sample.files.items():
            real |= predicted & _defined_names(path, source)
    return sorted(real)
