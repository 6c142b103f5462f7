"""The audit finds planted faults."""

import ast
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dataset_builder.audit import audit
from dataset_builder.publish import export
from dataset_builder.suites.longcodeu.audit import called_names, own_nodes
from lm_eval_longcode.datasets import open_dataset
from lm_eval_longcode.suites.tasks import task_name


def insert(row, text):
    """Put text at the top of the context's first file."""
    at = row["prompt"].index("```python\n") + 10
    row["prompt"] = row["prompt"][:at] + text + row["prompt"][at:]
    row["context_end"] += len(text)


def gold_for_another(row):
    row["gold"][0] = "def planted(x):\n    return x"
    insert(row, row["gold"][0] + "\n")


def false_edge(row):
    """Make gold of a function of the anchor's file that is none of its neighbours."""
    taken = {*row["gold"]["hop_1"], *row["neutral"]}
    names = re.findall(r"(?:def|function) (\w+)", row["metadata"]["file_content"])
    row["gold"]["hop_1"].append(next(name for name in names if name not in taken))
    row["gold"]["hop_1_files"].append(row["metadata"]["anchor_file"])


PLANTS = [
    ("cu_p", lambda row: insert(row, "def (:\n"), "does not parse"),
    ("cu_p", lambda row: insert(row, "if True:\n    async def extra(): ...\n"), "gold is not the list"),
    ("cu_p", lambda row: row.update(prompt_tokens=9000), "outside its bucket"),
    ("cu_dfa", lambda row: row["gold"].pop(), "lines that bind"),
    ("cu_sa", lambda row: insert(row, f"# {row['anchor']}\n"), "description stand in the context"),
    ("cu_sa", lambda row: row.update(reference="No idea."), "the reference reply scores 0.000"),
    ("sre_t1", lambda row: row["gold"].append("def ghost():\n    return 1"), "ghost does not stand in the context"),
    ("sre_t2", lambda row: insert(row, row["anchor"] + "\n"), "the anchor, or a namesake"),
    ("dra_t2", gold_for_another, "does not call planted"),
    ("dra_t1", lambda row: row["gold"].pop(), "not gold, neutral or resolved elsewhere"),
    ("ldu", lambda row: row.update(gold=["Another page."]), "not the one page"),
    ("upstream_1hop", lambda row: row["gold"]["hop_1"].append("ghost"), "gold name ghost is not defined"),
    ("upstream_1hop", lambda row: row["gold"]["hop_1"].pop(), "and is neither gold nor neutral"),
    ("upstream_2hop", lambda row: row["gold"]["hop_2"].pop(), "and is neither gold nor neutral"),
    ("downstream_1hop", lambda row: row["gold"]["hop_1"].pop(), "is called by"),
    ("upstream_1hop", false_edge, "no call links the gold name"),
    ("downstream_1hop", false_edge, "no call links the gold name"),
    ("downstream_2hop", lambda row: row["metadata"].update(anchor="ghost"), "anchor ghost is not defined"),
]


@pytest.fixture(scope="module")
def exported(toy, tmp_path_factory):
    out = tmp_path_factory.mktemp("audit") / "export"
    export(open_dataset(str(toy)), out)
    return out


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize(("kind", "plant", "message"), PLANTS)
def test_a_planted_fault(exported, tmp_path, kind, plant, message):
    shutil.copytree(exported, tmp_path / "export")
    (file,) = (tmp_path / "export" / task_name(kind)).iterdir()
    table = pq.read_table(file)
    rows = table.to_pylist()
    plant(rows[0])
    pq.write_table(pa.Table.from_pylist(rows, table.schema), file)
    dataset = open_dataset(str(tmp_path / "export"))
    planted = rows[0].get("id") or rows[0]["sample_id"]
    context = next(entry.context_id for entry in dataset.entries(kind) if entry.id == planted)
    siblings = [entry for other in dataset.kinds() for entry in dataset.entries(other) if entry.context_id == context]
    faults = audit(dataset, siblings).faults
    assert any(message in fault.message for fault in faults) and {fault.sample_id for fault in faults} == {planted}


def test_an_inner_functions_decorators_and_defaults_are_calls_of_the_outer_one():
    outer = ast.parse("def outer():\n    @app.tool()\n    def inner(a=default()):\n        hidden()").body[0]
    assert called_names(own_nodes(outer)) == {"tool", "default"}
