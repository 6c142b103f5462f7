"""The baseline: plain lm-eval YAML tasks over the Parquet export, scored by the `codebleu` package pair by pair."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import codebleu.codebleu
import tree_sitter_python
from codebleu import calc_codebleu

from lm_eval_longcode.core.grammars import load_grammar
from lm_eval_longcode.datasets.export import table_name
from lm_eval_longcode.scoring.functions import find_functions
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import task_name

# The package cannot load a grammar of version 0.23 or later by itself.
codebleu.codebleu.get_tree_sitter_language = lambda lang: load_grammar(tree_sitter_python.language())
_YAML = """\
task: plain_{kind}
dataset_path: parquet
dataset_kwargs: {{data_files: {{test: {file}}}}}
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: reference
generation_kwargs: {{until: [], max_gen_toks: 2048}}
process_results: !function benchmarks.plain.process_results
metric_list: [{{metric: score, aggregation: mean, higher_is_better: true}}]
"""


def write_tasks(folder: Path, export: Path, kinds: Sequence[str]) -> list[str]:
    folder.mkdir(exist_ok=True)
    for kind in kinds:
        file = json.dumps(str(export / table_name(task_name(kind))))
        (folder / f"{kind}.yaml").write_text(_YAML.format(kind=kind, file=file))
    return [f"plain_{kind}" for kind in kinds]


def plain_score(kind: str, reply: str, gold: Sequence[str]) -> float:
    if kind in ("cu_p", "cu_dfa", "ldu"):
        return KINDS[kind].grade(reply, Gold(gold)).scores["score"]
    predicted = find_functions(reply)
    unmatched = {function.name: function.text for item in gold for function in find_functions(item)}
    matched = 0.0
    for function in predicted:
        if function.name in unmatched:
            matched += calc_codebleu([unmatched.pop(function.name)], [function.text], "python")["codebleu"]
    return 2 * matched / (len(predicted) + len(gold))


def process_results(doc: Mapping[str, Any], results: Sequence[str]) -> dict[str, float]:
    return {"score": plain_score(doc["id"].partition("-")[0], results[0], doc["gold"])}
