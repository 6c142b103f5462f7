"""The files of prompts that we write, and the files of replies that we read. docs/batch.md describes them."""

from __future__ import annotations

import json
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends.api.responses import Response
from lm_eval_longcode.batch.prompts import Pending
from lm_eval_longcode.errors import LongcodeError, SampleError

log = logging.getLogger("lm_eval.longcode")
MakeLine = Callable[[Pending, bool], Mapping[str, Any]]  # from a sample, and whether others share its context


class BatchFormat(NamedTuple):
    max_requests: int  # in a file
    max_bytes: int
    open: Callable[[str | None, Setup], MakeLine]  # from the model's name; it refuses what the format cannot hold


def _open_plain(model: str | None, setup: Setup) -> MakeLine:
    if settings := sorted(setup.decoding):
        raise LongcodeError(f"The jsonl format has no place for `{settings[0]}`. Set it where you run the prompts.")
    return lambda pending, is_shared: pending.prompt()._asdict()


def _open_openai(model: str | None, setup: Setup) -> MakeLine:
    from lm_eval_longcode.harness.offline import openai_bodies

    body = openai_bodies(_needed(model), setup)
    return lambda pending, is_shared: {
        "custom_id": pending.id,
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": body(pending.request(), is_shared),
    }


def _open_anthropic(model: str | None, setup: Setup) -> MakeLine:
    from lm_eval_longcode.harness.offline import anthropic_bodies

    # A live run leaves the temperature out once it is refused. A batch has no second try.
    decoding = {"temperature": None, **setup.decoding}
    body = anthropic_bodies(_needed(model), replace(setup, decoding=decoding))
    if decoding["temperature"] is None:
        log.warning("Anthropic's current API refuses `temperature`, so it is left out. Replies will be sampled.")
    return lambda pending, is_shared: {
        "custom_id": pending.id,
        "params": body(replace(pending.request(), decoding=decoding), is_shared),
    }


def _needed(model: str | None) -> str:
    if not model:
        raise LongcodeError("Each request of a provider's batch names its model. Give it with --model.")
    return model


FORMATS = {
    "jsonl": BatchFormat(50_000, 200_000_000, _open_plain),
    "openai-batch": BatchFormat(50_000, 200_000_000, _open_openai),
    # Its limit of 256 MB is of the request that holds the lines, so some room is left.
    "anthropic-batch": BatchFormat(100_000, 250_000_000, _open_anthropic),
}


def read_result(line: Any) -> tuple[str, Response] | None:
    """Return a line's id, and its result as the response that a live request would have got. None if it is none."""
    match line:
        case {"custom_id": str(given_id), "result": {"type": "succeeded", "message": message}}:
            return given_id, _response(message)
        case {"custom_id": str(given_id), "result": {"type": str(outcome)} as result}:
            return given_id, _response({"error": result.get("error") or f"The request is {outcome}."})
        case {"custom_id": str(given_id), "response": {"status_code": int(status)} as response}:
            return given_id, _response(response.get("body") or {"error": line.get("error")}, status)
        case {"custom_id": str(given_id), "error": error} if error:
            return given_id, _response({"error": error})
        case {"id": str(given_id), "reply": str(reply)} if not line.get("error"):
            choice = {"message": {"content": reply}, "finish_reason": line.get("finish_reason") or "stop"}
            return given_id, _response({"choices": [choice], "usage": line.get("usage"), "model": line.get("model")})
        case {"id": str(given_id), "reply": None} | {"id": str(given_id), "error": str() | dict()}:
            return given_id, _response({"error": line.get("error") or "The reply is null."})
    return None


def _response(body: Any, status: int = 200) -> Response:
    return Response(status, json.dumps(body))


@dataclass
class FileSize:
    requests: int = 0
    bytes: int = 0
    tokens: float = 0  # of the prompts, roughly

    def __add__(self, other: FileSize) -> FileSize:
        return FileSize(self.requests + other.requests, self.bytes + other.bytes, self.tokens + other.tokens)

    def is_within(self, limit: FileSize) -> bool:
        return self.requests <= limit.requests and self.bytes <= limit.bytes and self.tokens <= limit.tokens


def write_prompts(
    out: Path, contexts: Sequence[Sequence[Pending]], make_line: MakeLine, limit: FileSize
) -> dict[Path, FileSize]:
    """Return the files that were written. They appear only once all are whole, so no part passes for the whole."""
    if earlier := sorted(out.glob("prompts-*.jsonl")):
        raise LongcodeError(f"{earlier[0]} is there already, and could be sent with the new files. Give another --out.")
    out.mkdir(parents=True, exist_ok=True)
    sizes: list[FileSize] = []
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as drafts:
        for questions in tqdm(contexts, "Writing prompts", unit="context", disable=None):
            lines = list(_lines(questions, make_line))
            whole = sum((size for _, size in lines), FileSize())
            for number, (line, size) in enumerate(lines):
                if not size.is_within(limit):
                    raise LongcodeError(
                        "One prompt is larger than a file may be. Raise --file-tokens, or use --lengths."
                    )
                # A context starts a new file, unless all its questions fit the current one.
                if not sizes or not (sizes[-1] + (size if number else whole)).is_within(limit):
                    sizes.append(FileSize())
                sizes[-1] += size
                with Path(drafts, str(len(sizes))).open("ab") as draft:
                    draft.write(line)
        files = {out / f"prompts-{number:03d}.jsonl": size for number, size in enumerate(sizes, 1)}
        for number, path in enumerate(files, 1):
            Path(drafts, str(number)).replace(path)
    return files


def _lines(questions: Sequence[Pending], make_line: MakeLine) -> Iterator[tuple[bytes, FileSize]]:
    for pending in questions:
        try:
            line = json.dumps(make_line(pending, len(questions) > 1)).encode() + b"\n"
        except SampleError as error:
            log.warning("%s is left out, and will lower coverage. %s", pending.id, error)
        else:
            yield line, FileSize(1, len(line), pending.job.tokens)
