"""The dataset card of an export."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from dataset_builder.core.markdown import escape
from dataset_builder.suites import suites_of
from lm_eval_longcode.datasets import DatasetInfo

LICENCE_PAGE = "LICENSE.md"  # The Hub takes only this name, or LICENSE, as a `license_link` inside the repository.
_LICENCES = """\
# Sources and licences

The code and the documentation in this dataset belong to their authors, and stay under their own licences. The
licence texts that the sources ship are in `licences/`.

| Source | From | Licence | First release | Commit or SHA-256 |
|---|---|---|---|---|
{sources}
"""
_BODY = """\
# {name}

Questions that measure how well a language model understands long, real code. They were made by
`longcode-builder` of lm-eval-longcode {builder}.

Dataset hash `{hash}`, prompt version {prompt_version}.

## Use

With lm-eval-longcode installed, and this dataset's Hub id or folder as `DATASET`:

```bash
lm_eval --tasks {task} --metadata '{{"dataset": "DATASET"}}' --model vllm --model_args pretrained=MODEL
```

```python
rows = datasets.load_dataset("DATASET", "{task}", split="test")
```

Where a row has them, `reference` is a perfect reply, and `neutral` holds the answers that neither earn nor cost.

| Config | Rows |
|---|---|
{counts}

## Method

Functions come from tree-sitter, and calls from language servers ({servers}). No source is executed.
A question that cannot be made fair is dropped, and `longcode.json` counts what each filter dropped. The seed is {seed}.

{methods}

#{licences}
## Citations

{citations}
"""


def licence_page(info: DatasetInfo) -> str:
    sources = [(s.name, s.url, s.licence, s.first_release, s.commit or s.sha256) for s in info.sources]
    return _LICENCES.format(sources="\n".join(f"| {' | '.join(map(escape, source))} |" for source in sources))


def card(info: DatasetInfo, kinds: Sequence[str], counts: Mapping[str, int]) -> str:
    header = ["license: other", "license_name: source-licences", f"license_link: {LICENCE_PAGE}"]
    header += [f"pretty_name: {json.dumps(info.name)}"]
    header += ["task_categories: [question-answering, text-generation]", "tags: [code, long-context]", "configs:"]
    for config in counts:
        header += [f"- config_name: {config}", f"  data_files: [{{split: test, path: {config}/test*.parquet}}]"]
    suites = suites_of(kinds)
    settings = info.build.get("settings", {})
    body = _BODY.format(
        name=escape(info.name),
        hash=info.hash,
        prompt_version=info.prompt_version,
        builder=escape(info.build.get("builder")),
        task=next(iter(counts)),
        counts="\n".join(f"| `{config}` | {count} |" for config, count in counts.items()),
        servers=escape(", ".join(info.build.get("language_servers", ()))),
        methods="\n\n".join(suite.card(info) for suite in suites),
        citations="\n".join(dict.fromkeys(f"- {citation}" for suite in suites for citation in suite.citations)),
        seed=settings.get("seed"),
        licences=licence_page(info),
    )
    return "\n".join(["---", *header, "---", "", body])
