"""Makes a run of replies that were made elsewhere, by the rules of a live run. docs/batch.md describes the files."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from lm_eval_longcode.backends.api.responses import read_stored
from lm_eval_longcode.backends.api.trials import as_draft, closes_unopened_reasoning, may_be_draft
from lm_eval_longcode.backends.base import stop_or_warn
from lm_eval_longcode.batch.prompts import pending_by_context, unknown_id
from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.diagnosis import Finding, listed
from lm_eval_longcode.results.settings import UNNAMED, RunFile
from lm_eval_longcode.runner.choosing import ChosenTask, results_without_harness
from lm_eval_longcode.runner.jobs import Job, totals
from lm_eval_longcode.runner.sanity import EarlyStops
from lm_eval_longcode.suites.judging import judge

log = logging.getLogger("lm_eval.longcode")
NO_LINE = (
    "The files of replies have no line for it. If it was never asked, give the --tasks, --lengths, --subset and "
    "--limit that `longcode prompts` was given."
)
_HIDDEN_OPENING = (
    "The replies close reasoning that they never open, so the model's chat template opens it. The budget cut off {} of "
    "them before that end, and their drafts would be scored as answers. Add --opens-reasoning, which scores them 0."
)
_JSON = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes a missing value as NaN.
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")  # Files that were joined may each bring a byte-order mark.


class ResultLine(NamedTuple):
    place: str
    id: str
    body: Any  # the response that a live request would have got, or else the fields of a plain line
    status: int | None = 200  # None for a plain line

    def reply(self, request: Request, window: int | None) -> Reply:
        if self.status is None:
            return read_plain(self.body, request, window)
        return read_stored(self.status, self.body, request, window)


def read_replies(paths: Sequence[Path]) -> list[ResultLine]:
    """A folder stands for its .jsonl files, or else for its .json files."""
    lines = []
    for path in paths:
        for file in sorted(path.glob("*.jsonl")) or sorted(path.glob("*.json")) if path.is_dir() else [path]:
            lines += [_result_line(place, value) for place, value in _values(file)]
    if not lines:
        raise LongcodeError(f"There is no reply in {', '.join(map(str, paths))}. Give the .jsonl files of results.")
    return lines


def _values(file: Path) -> Iterator[tuple[str, Any]]:
    """Yield each JSON value of a file, and each item of an array, with its place."""
    try:
        text = file.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        raise LongcodeError(f"{file} is not UTF-8 text. Unpack it, or save it as UTF-8.") from None
    start, end, number = 0, 0, 1
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        start, number = gap.end(), number + text.count("\n", start, gap.end())
        try:
            value, end = _JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            raise LongcodeError(
                f"{file}, line {number}, is not JSON. Give one object a line, or an array of them. If the file was cut "
                "short, fetch it again."
            ) from None
        if isinstance(value, list):
            yield from ((f"{file}, item {position}", item) for position, item in enumerate(value, 1))
        else:
            yield f"{file}, line {number}", value


def _result_line(place: str, line: Any) -> ResultLine:
    match line:
        case {"custom_id": str(given_id), "result": {"type": "succeeded", "message": message}}:
            return ResultLine(place, given_id, message)
        case {"custom_id": str(given_id), "result": {"type": str(outcome)} as result}:
            return ResultLine(place, given_id, {"error": result.get("error") or f"The request is {outcome}."})
        case {"custom_id": str(given_id), "response": {"status_code": int(status)} as response}:
            return ResultLine(place, given_id, response.get("body") or {"error": line.get("error")}, status)
        case {"custom_id": str(given_id), "error": error} if error:
            return ResultLine(place, given_id, {"error": error})
        case {"id": str(given_id), "reply": str() | None} | {"id": str(given_id), "error": str() | dict()}:
            return ResultLine(place, given_id, line, None)
    raise LongcodeError(
        f'{place}, is no reply. A line is {{"id": ..., "reply": ...}} with two strings, or a result of an OpenAI or '
        "Anthropic batch. The files of prompts are not needed here."
    )


def read_plain(line: Mapping[str, Any], request: Request, window: int | None) -> Reply:
    """Read a plain line. One without a reply has failed, unless the model used up its budget."""
    text = line.get("reply") if isinstance(line.get("reply"), str) and not line.get("error") else None
    message = {"content": text or "", "reasoning": line.get("reasoning")}
    choice = {
        "message": message,
        "finish_reason": line.get("finish_reason") or (None if (text or "").strip() else "stop"),
    }
    body = {"choices": [choice], "usage": line.get("usage"), "model": line.get("model")}
    reply = read_stored(200, body, request, window)
    if text is None and reply.finish_reason != "length" and not reply.filtered:
        return read_stored(200, {"error": line.get("error") or "The reply is null."}, request, window)
    return reply


def imported_run(
    chosen: Sequence[ChosenTask],
    lines: Sequence[ResultLine],
    takes_own_ids: bool,
    model: str | None,
    limit: int | None,
    window: int | None,
    opens_reasoning: bool,
) -> RunFile:
    """Return the run. Its results hold what the replies show and what the user states, and no other setting."""
    samples = [pending for questions in pending_by_context(chosen) for pending in questions]
    jobs = {pending.id: pending.job for pending in samples}
    jobs |= {job.entry.id: job for job in jobs.values() if takes_own_ids}
    lines_of = defaultdict(list)
    for line in lines:
        if line.id.strip() not in jobs:
            raise LongcodeError(f"{line.place}: {unknown_id(line.id)}")
        lines_of[jobs[line.id.strip()]].append(line)
    stops = EarlyStops((pending.job for pending in samples), log.warning)
    for _, _, job in tqdm(samples, "Scoring", unit="sample", disable=None):
        stops.see(job, _replay(job, lines_of[job], window, opens_reasoning))

    by_sample = {(task, job.entry.id): job for _, task, job in samples}
    of_tasks = {task.name: [by_sample[task.name, entry.id] for entry in task.entries] for task in chosen}
    served = totals([pending.job for pending in samples])["served_models"]
    setup = chosen[0].setup
    if len(served) > 1:
        stop_or_warn(setup.options, str(Finding("several_models", about=listed(served))), log.warning)
    scored = [pending.job.record for pending in samples if pending.job.record.status == "ok"]
    drafts = sum(may_be_draft(Reply(one.reply, one.finish_reason, reasoning=one.reasoning)) for one in scored)
    if drafts and any(closes_unopened_reasoning(record.reply) for record in scored):
        stop_or_warn(setup.options, _HIDDEN_OPENING.format(drafts), log.warning)
    results = results_without_harness(chosen, model or " and ".join(served) or UNNAMED, "imported", limit)
    results["system_instruction"] = setup.system
    stated = {"window": window, "max_gen_toks": setup.budget}
    stated |= {"sent": masked(setup.decoding)} if setup.decoding else {}
    for name, of_task in of_tasks.items():
        results["configs"][name]["metadata"]["longcode"] |= totals(of_task) | stated
    return RunFile(results, {name: [judge(job.record) for job in of_task] for name, of_task in of_tasks.items()})


def _replay(job: Job, lines: Sequence[ResultLine], window: int | None, opens_reasoning: bool) -> Reply | None:
    """End a job with the one reply among its lines. Any number of them may have failed, in earlier batches."""
    episode = job.try_start()
    if episode is None:
        return None
    replies = [line.reply(job.request(episode), window) for line in lines]
    answered = [line for line, reply in zip(lines, replies, strict=True) if not reply.failure]
    if len(answered) > 1:
        raise LongcodeError(
            f"The id {lines[0].id!r} is a duplicate: it has a reply in {answered[0].place}, and in "
            f"{answered[1].place}. Give the files of one model and one run, each once."
        )
    replies.sort(key=lambda reply: ([None, "too_long", "error"].index(reply.failure), reply.detail))
    reply = replies[0] if replies else Reply(failure="error", detail=NO_LINE)
    reply = as_draft(reply) if opens_reasoning and may_be_draft(reply) else reply
    job.receive(episode, reply)
    return reply
