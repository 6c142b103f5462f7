"""Writes prompts as files that are each within a provider's limits."""

from __future__ import annotations

import json
import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from lm_eval_longcode.batch.formats import MakeLine
from lm_eval_longcode.batch.prompts import Pending
from lm_eval_longcode.errors import LongcodeError, SampleError

log = logging.getLogger("lm_eval.longcode")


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
