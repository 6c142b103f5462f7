"""The files of prompts that we write. docs/batch.md describes them."""

import functools
import json
import logging
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends.api.chat import refuses_temperature
from lm_eval_longcode.batch.prompts import Pending, available
from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.errors import LongcodeError

log = logging.getLogger("lm_eval.longcode")
MakeLine = Callable[[Pending, bool], Mapping[str, Any]]  # from a sample, and whether others share its context
Size = Counter[str]  # its `requests`, its `bytes`, and roughly the `tokens` of its prompts


def _open_plain(model: str, setup: Setup) -> MakeLine:
    if settings := sorted(setup.decoding):
        raise LongcodeError(f"The jsonl format has no place for `{settings[0]}`. Set it where you run the prompts.")
    return lambda pending, is_shared: pending.prompt()._asdict()


def _open_openai(model: str, setup: Setup) -> MakeLine:
    from lm_eval_longcode.harness.offline import openai_bodies

    body = openai_bodies(model, setup)
    if refuses_temperature(model, setup.decoding):
        sent = body(Request([{"role": "user", "content": "?"}], 1, setup.decoding), False)
        if refused := [name for name in ("temperature", "top_p") if sent.get(name, 1) != 1]:
            raise LongcodeError(
                f"{model} refuses `{refused[0]}` while it reasons, so every request would fail. Leave it out of "
                "--gen_kwargs, or turn reasoning off if the model allows that."
            )
        log.warning("%s takes no temperature while it reasons, so its replies will be sampled.", model)
    return lambda pending, is_shared: {
        "custom_id": pending.id,
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": body(pending.request(), is_shared),
    }


def _open_anthropic(model: str, setup: Setup) -> MakeLine:
    from lm_eval_longcode.harness.offline import anthropic_bodies

    # A live run leaves the temperature out once it is refused. A batch has no second try.
    decoding = {"temperature": None, **setup.decoding}
    body = anthropic_bodies(model, replace(setup, decoding=decoding))
    if decoding["temperature"] is None:
        log.warning("Anthropic's current API refuses `temperature`, so it is left out. Replies will be sampled.")
    return lambda pending, is_shared: {
        "custom_id": pending.id,
        "params": body(replace(pending.request(), decoding=decoding), is_shared),
    }


# The most that a file holds, and what makes its lines for a model. That refuses what the format cannot hold.
FORMATS: dict[str, tuple[Size, Callable[[str, Setup], MakeLine]]] = {
    "jsonl": (Size(requests=50_000, bytes=200_000_000), _open_plain),
    "openai-batch": (Size(requests=50_000, bytes=200_000_000), _open_openai),
    # Its limit of 256 MB is of the request that holds the lines, so some room is left.
    "anthropic-batch": (Size(requests=100_000, bytes=250_000_000), _open_anthropic),
}


def write_prompts(
    out: Path, contexts: Sequence[Sequence[Pending]], make_line: MakeLine, limit: Size
) -> dict[Path, Size]:
    """Return the files that were written. They appear only once all are whole, so no part passes for the whole."""
    if earlier := sorted(out.glob("prompts-*.jsonl")):
        raise _in_the_way(earlier[0])
    out.mkdir(parents=True, exist_ok=True)
    sizes: list[Size] = []
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as drafts:
        for questions in tqdm(contexts, "Writing prompts", unit="context", disable=None):
            lines = list(available(questions, functools.partial(_encoded, make_line, len(questions) > 1)))
            whole = sum((size for _, size in lines), Size())
            for number, (line, size) in enumerate(lines):
                if not size <= limit:
                    raise LongcodeError("A prompt is larger than a file may be. Raise --file-tokens, or use --lengths.")
                # A context starts a new file, unless all its questions fit the current one.
                if not sizes or not sizes[-1] + (size if number else whole) <= limit:
                    sizes.append(Size())
                sizes[-1] += size
                with Path(drafts, str(len(sizes))).open("ab") as draft:
                    draft.write(line)
        files = {out / f"prompts-{number:03d}.jsonl": size for number, size in enumerate(sizes, 1)}
        for number, path in enumerate(files, 1):
            try:
                path.touch(exist_ok=False)  # Of two commands that write here at once, only one gets the first name.
            except FileExistsError:
                raise _in_the_way(path) from None
            Path(drafts, str(number)).replace(path)
    return files


def _encoded(make_line: MakeLine, is_shared: bool, pending: Pending) -> tuple[bytes, Size]:
    line = json.dumps(make_line(pending, is_shared)).encode() + b"\n"
    return line, Size(requests=1, bytes=len(line), tokens=pending.job.tokens)


def _in_the_way(path: Path) -> LongcodeError:
    return LongcodeError(f"{path} is there already, and could be sent with the new files. Give another --out.")
