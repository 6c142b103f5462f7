"""The dataset card of an export, and its page of licences."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_type_hints

from dataset_builder.suites import suites_of
from dataset_builder.suites.suite import BuilderSuite, escape
from lm_eval_longcode.core.layout import fenced
from lm_eval_longcode.core.sample import DatasetInfo
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.releases import STORED_FORMS
from lm_eval_longcode.suites.tasks import task_name

LICENCE_PAGE = "LICENSE.md"  # The Hub takes only this name, or LICENSE, as a `license_link` inside the repository.
_SHOWN_CHARACTERS, _SHOWN_ITEMS = 160, 3  # of a text and of a list, in the row that the card shows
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

Without it, `datasets.load_dataset("DATASET", "{task}", split="test")` loads a config.

{suites}
## Method

Functions come from tree-sitter, and calls from language servers ({servers}). No source is executed.
A question that cannot be made fair is dropped, and `longcode.json` counts what each filter dropped. The seed is {seed}.

#{licences}
## Citations

{citations}
"""
_SUITE = """\
## {title}

{about}

| Config | Rows | The model must |
|---|---|---|
{tasks}

| Column | Holds |
|---|---|
{columns}

A row, with its texts and lists shortened:

{row}
{scoring}"""
_SCORING = """
To score a reply:

```python
import datasets
import lm_eval_longcode

row = datasets.load_dataset("DATASET", "{task}", split="test")[0]
reply = row["reference"]  # Put your model's reply here.
gold = {gold}
print(lm_eval_longcode.score(row["task"], reply, gold, row["neutral"], row["anchor_name"]))
```
"""


def licence_page(info: DatasetInfo) -> str:
    sources = [(s.name, s.url, s.licence, s.first_release, s.commit or s.sha256) for s in info.sources]
    return _LICENCES.format(sources="\n".join(f"| {' | '.join(map(escape, source))} |" for source in sources))


def card(info: DatasetInfo, counts: Mapping[str, int], first_rows: Mapping[str, Mapping[str, Any]]) -> str:
    """`counts` has each config's number of rows, and `first_rows` a row of each kind of task."""
    header = ["license: other", "license_name: source-licences", f"license_link: {LICENCE_PAGE}"]
    header += [f"pretty_name: {json.dumps(info.name)}"]
    header += ["task_categories: [question-answering, text-generation]", "tags: [code, long-context]", "configs:"]
    for config in counts:
        header += [f"- config_name: {config}", f"  data_files: [{{split: test, path: {config}/test*.parquet}}]"]
    suites = suites_of(list(first_rows))
    body = _BODY.format(
        name=escape(info.name),
        hash=info.hash,
        prompt_version=info.prompt_version,
        builder=escape(info.build.get("builder")),
        task=next(iter(counts)),
        suites="\n".join(_section(suite, info, counts, first_rows) for suite in suites),
        servers=escape(", ".join(info.build.get("language_servers", ()))),
        citations="\n".join(dict.fromkeys(f"- {citation}" for suite in suites for citation in suite.citations)),
        seed=info.build.get("settings", {}).get("seed"),
        licences=licence_page(info),
    )
    return "\n".join(["---", *header, "---", "", body])


def _section(
    suite: BuilderSuite, info: DatasetInfo, counts: Mapping[str, int], first_rows: Mapping[str, Mapping[str, Any]]
) -> str:
    kinds: Sequence[Kind] = [KINDS[name] for name in first_rows if KINDS[name].suite is suite.suite]
    row = first_rows[kinds[-1].name]
    columns = get_type_hints(STORED_FORMS[suite.name].export_row, include_extras=True)
    gold = 'row["gold"]["hop_1"] + row["gold"]["hop_2"]' if isinstance(row.get("gold"), dict) else 'row["gold"]'
    return _SUITE.format(
        title=suite.suite.title,
        about=suite.card(info),
        tasks="\n".join(f"| `{task_name(k.name)}` | {counts[task_name(k.name)]} | {k.asks} |" for k in kinds),
        columns="\n".join(f"| `{name}` | {get_args(columns[name])[1]} |" for name in row),
        row=fenced(json.dumps(_shortened(row), indent=2), "json"),
        scoring=_SCORING.format(task=row["task"], gold=gold) if "reference" in row else "",
    )


def _shortened(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_shortened(item) for item in value[:_SHOWN_ITEMS]]
    if isinstance(value, str) and len(value) > _SHOWN_CHARACTERS:
        return value[:_SHOWN_CHARACTERS] + "..."
    return value
