"""Makes a run of imported replies. Its results hold what the replies show, and no setting of the model."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from lm_eval_longcode.batch.prompts import all_pending, unknown_id
from lm_eval_longcode.batch.replies import NO_LINE, ResultLine, replay
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import count
from lm_eval_longcode.results.run import RunFile
from lm_eval_longcode.results.summary import Finished, reply_notes, task_facts
from lm_eval_longcode.runner.choosing import ChosenTask, results_without_harness
from lm_eval_longcode.scoring.replies import has_byte_marks
from lm_eval_longcode.suites.judging import judge

log = logging.getLogger("lm_eval.longcode")


def imported_run(
    chosen: Sequence[ChosenTask],
    lines: Mapping[str, Sequence[ResultLine]],
    model: str | None,
    limit: int | None,
    window: int | None,
) -> RunFile:
    samples = all_pending(chosen)
    if unknown := sorted(lines.keys() - {pending.id for pending in samples}):
        raise LongcodeError(f"{lines[unknown[0]][0].place}: {unknown_id(unknown[0])} Unknown ids: {len(unknown)}.")
    logs = replay(samples, lines, window)
    finished = defaultdict(list)
    judged = {}
    for _, task, job in samples:
        judged[task, job.entry.id] = judge(job.record)
        finished[task].append(Finished.of(task, judged[task, job.entry.id], logs[job], job.setup.options.context))
    served = sorted({name for record in judged.values() for name in record.served_models})
    for note in _notes(list(judged.values()), served):
        log.warning("%s", note)

    results = results_without_harness(chosen, model or " and ".join(served) or "unnamed", "imported", limit)
    results["system_instruction"] = chosen[0].setup.system
    for name, _, _, setup, _ in chosen:
        facts = results["configs"][name]["metadata"]["longcode"]
        facts |= task_facts(finished[name], has_prices=setup.options.price is not None) | {"window": window}
    return RunFile(results, {task.name: [judged[task.name, entry.id] for entry in task.entries] for task in chosen})


def _notes(records: Sequence[Record], served: Sequence[str]) -> Iterator[str]:
    of_all = f"of {len(records)} samples"
    errors = [record for record in records if record.status == "error"]
    if missing := [record for record in errors if record.detail == NO_LINE]:
        yield (
            f"{len(missing)} {of_all} have no line, and lower coverage ({_by_length(missing)}). If they were never "
            "asked, give the --tasks, --lengths, --subset and --limit that `longcode prompts` was given."
        )
    if failed := [record for record in errors if record.detail != NO_LINE]:
        yield f"{len(failed)} {of_all} failed, and lower coverage ({_by_length(failed)}). The first: {failed[0].detail}"
    if errors:
        yield "To write these out again, add --missing-from RUN to `longcode prompts`. Then score all files together."
    if too_long := [record for record in records if record.status == "too_long"]:
        yield (
            f"{len(too_long)} {of_all} are too_long, and lower coverage ({_by_length(too_long)}). The first: "
            f"{too_long[0].detail}"
        )
    scored = [record for record in records if record.status in SCORED]
    if unchecked := sum(record.truncation_check == "none" for record in scored):
        yield f"For {unchecked} {of_all} no count of tokens shows that the model read the whole prompt."
    if marked := sum(has_byte_marks(record.reply) for record in scored):
        yield f"In {marked} {of_all} the reply has `Ġ` and `Ċ` for its spaces, so its tokenizer did not decode it."
    if len(served) > 1:
        yield f"The replies are by {' and '.join(served)}, so the scores may mix several models."
    yield from reply_notes(count(records))


def _by_length(records: Sequence[Record]) -> str:
    lengths = Counter(record.length or "no length" for record in records)
    return ", ".join(f"{length}: {number}" for length, number in lengths.items())
