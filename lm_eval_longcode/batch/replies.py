"""Reads files of replies, and passes them through the rules of a live run."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from lm_eval_longcode.backends.api.hidden_reasoning import open_hidden_reasoning
from lm_eval_longcode.backends.api.responses import Response, Sent, classify
from lm_eval_longcode.backends.api.transport import Attempt, failure_of
from lm_eval_longcode.batch.formats import read_result
from lm_eval_longcode.batch.prompts import Pending
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.runner.review import RequestLog, Review

MAX_LINE = 32_000_000  # characters
NO_LINE = "The files of replies have no line for it."


class ResultLine(NamedTuple):
    place: str
    response: Response


def read_replies(paths: Sequence[Path]) -> dict[str, list[ResultLine]]:
    """Return the lines of each id. A folder stands for its .jsonl files."""
    found = defaultdict(list)
    for path in paths:
        for file in sorted(path.glob("*.jsonl")) if path.is_dir() else [path]:
            for place, text in _lines(file):
                given_id, response = _parse(place, text)
                found[given_id.strip()].append(ResultLine(place, response))
    if not found:
        raise LongcodeError(f"There is no reply in {', '.join(map(str, paths))}. Give the .jsonl files of results.")
    return dict(found)


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, text in enumerate(iter(lambda: lines.readline(MAX_LINE), ""), 1):
                if len(text) == MAX_LINE:
                    raise LongcodeError(
                        f"{file}, line {number}, has over {MAX_LINE:,} characters. Give one reply a line."
                    )
                if text.strip():
                    yield f"{file}, line {number}", text
    except UnicodeDecodeError:
        raise LongcodeError(f"{file} is not UTF-8 text. Unpack it, or save it as UTF-8.") from None


def _parse(place: str, text: str) -> tuple[str, Response]:
    try:
        result = read_result(json.loads(text))
    except (ValueError, RecursionError):
        raise LongcodeError(
            f"{place}, is not JSON. Each line must be one whole object. If the file was cut short, fetch it again."
        ) from None
    if result is None:
        raise LongcodeError(
            f'{place}, is no reply. A line is {{"id": ..., "reply": ...}} with two strings, or a result of an '
            "OpenAI or Anthropic batch. The files of prompts are not needed here."
        )
    return result


def replay(
    samples: Sequence[Pending], lines: Mapping[str, Sequence[ResultLine]], window: int | None
) -> Mapping[Job, list[RequestLog]]:
    """Give every job its record, not yet judged. Return the logs of each job's requests."""
    replies = [_reply_of(pending, lines.get(pending.id, ())) for pending in samples]
    review = Review()
    for pending, reply in zip(tqdm(samples, "Scoring", unit="sample", disable=None), replies, strict=True):
        job = pending.job
        try:
            episode = job.start()
        except SampleError as error:
            job.record = Record.of_error(job.entry, job.setup.official, error)
            continue
        assert episode.request is not None
        request = replace(episode.request, options=job.setup.options)
        episode.receive(review.admit(job, request, reply, window))
        job.finish(episode)
    review.settle(window, None)
    open_hidden_reasoning(pending.job.record for pending in samples)
    return review.logs


def _reply_of(pending: Pending, lines: Sequence[ResultLine]) -> Reply:
    """Return the one reply among a sample's lines. Any number of them may have failed, in earlier batches."""
    job = pending.job
    sent = Sent(job.tokens, job.setup.budget or job.entry.max_gen_toks)
    replies = [(_classified(line.response, sent), line.place) for line in lines]
    answered = [(reply, place) for reply, place in replies if not reply.failure]
    if len(answered) > 1:
        raise LongcodeError(
            f"The id {pending.id!r} is a duplicate: it has a reply in {answered[0][1]}, and in {answered[1][1]}. Give "
            "the files of one model and one run, each once."
        )
    if answered:
        return answered[0][0]
    failures = sorted((reply for reply, _ in replies), key=lambda reply: (reply.failure != "too_long", reply.detail))
    return failures[0] if failures else Reply(failure="error", detail=NO_LINE)


def _classified(response: Response, sent: Sent) -> Reply:
    verdict = classify(response, sent)
    return verdict.reply if verdict.action == "accept" else failure_of(Attempt(verdict, masked(response.text[:400])))
