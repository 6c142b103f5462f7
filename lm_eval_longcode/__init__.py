"""Long-code understanding benchmarks for lm-evaluation-harness."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from lm_eval_longcode.core.version import __version__

if TYPE_CHECKING:
    from lm_eval_longcode.batch.prompts import ChatPrompt

__all__ = ["__version__", "samples", "save_run", "score", "score_reply"]


def samples(task: str | Iterable[str], limit: int | None = None, **options: Any) -> Iterator[ChatPrompt]:
    """Iterate over the samples of one-turn tasks or groups. Each has `id`, `task`, `messages` and `max_tokens`.

    `options` are those of `--metadata`, such as `subset="quick"`, and `limit` takes the first samples of each task.
    The questions of a context come together, and only one prompt is held at a time. A sample whose source cannot
    be had is left out, with a warning.
    """
    from lm_eval_longcode.batch.prompts import Pending, available, pending_samples

    return available(pending_samples(task, limit, options), Pending.prompt)


def score_reply(id: str, reply: str, **options: Any) -> dict[str, float]:
    """Score the reply to one of `samples` or to an export's row, given its options: `score`, `unparsed` and more."""
    from lm_eval_longcode.batch.prompts import judged_reply

    record = judged_reply(id, reply, options)
    return record.scores | {"unparsed": float(record.status == "unparsed")}


def score(
    task: str, reply: str, gold: Sequence[str], neutral: Sequence[str] = (), anchor_name: str | None = None
) -> dict[str, float]:
    """Score one reply to a task such as `longcodeu_dra_t2`: `score`, `recall` and `precision`.

    `gold` and `neutral` are lists as in an export row; for GraphCode they are names. `anchor_name` is the bare name
    of the function that the question is about, which is neutral too.
    """
    from lm_eval_longcode.scoring.grades import Gold
    from lm_eval_longcode.suites.tasks import parse_task

    scores = parse_task(task).kind.grade(reply, Gold(gold, neutral, anchor_name=anchor_name)).scores
    return {key: scores[key] for key in ("score", "recall", "precision")}


def save_run(results: Mapping[str, Any], out: str | os.PathLike[str], model_name: str | None = None) -> None:
    """Write what `lm_eval.simple_evaluate` returned as a run folder, which `longcode report` and `rescore` read."""
    from lm_eval_longcode.results import folders

    folders.save_run(results, out, model_name)
