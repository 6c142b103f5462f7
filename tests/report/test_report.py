"""`longcode report` from end to end, on runs of the real harness; and its folder."""

import json
import re
import shutil
from pathlib import Path

import pytest

from lm_eval_longcode import save_run
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.runner.baselines import has_baseline
from lm_eval_longcode.suites import KINDS as REGISTERED
from lm_eval_longcode.suites.tasks import task_name
from tests.report.reading import all_text, numbers, samples_in
from tests.support import STORED
from tests.support.kinds import KINDS
from tests.support.model_server import ModelServer, chat, first_prompt, refusal, samples_of
from tests.support.runs import Run, make_record, probe_records, read_table, scripted_records, write_model_run

HOSTILE = "=cmd|</script><script>alert(1)</script>\\input{x}$^$"


@pytest.fixture
def baseline(command, tmp_path):
    def run(name, *arguments, folder=None):
        out = tmp_path / (folder or name)
        code, printed = command("longcode", "baseline", name, "--out", out, *arguments)
        assert code == 0, printed
        return out

    return run


@pytest.mark.slow
@pytest.mark.network
def test_what_the_baselines_score(baseline):
    def scores(name, limit):
        run = Run(baseline(name, "--limit", limit))
        return {
            kind: run.value(task_name(kind), "f1" if "hop" in kind else "score")
            for kind in KINDS
            if has_baseline(REGISTERED[kind], name)
        }

    assert set(scores("oracle", 2).values()) == {1} and set(scores("empty", 2).values()) == {0}
    everything, leftovers, lexical = (scores(name, 15) for name in ("everything", "leftovers", "lexical"))
    assert (
        all(0 < everything[kind] < 0.25 for kind in KINDS[2:]) and max(leftovers["dra_t1"], leftovers["dra_t2"]) < 0.2
    )
    assert min(lexical[kind] for kind in ("cu_p", "cu_dfa", "dra_t1", "ldu", "downstream_1hop", "upstream_1hop")) > 0.5


def test_a_baseline_that_a_task_lacks_is_refused_or_blank(baseline, command, tmp_path):
    stored = ["--dataset", STORED / "format_1/recipe"]
    code, printed = command(
        "longcode", "baseline", "same_file", "--tasks", "graphcode", *stored, "--out", tmp_path / "x"
    )
    assert code == 1 and "no baseline same_file for graphcode_" in printed and not (tmp_path / "x").exists()
    results = Run(baseline("leftovers", "--tasks", "longcodeu_cu_p,longcodeu_ldu", *stored)).results
    assert "longcodeu_cu_p" in results and "longcodeu_ldu" not in results


@pytest.mark.slow
@pytest.mark.network
def test_rescore_gives_the_same_numbers_also_from_a_predict_only_run(lm_eval, command, tmp_path):
    halves = {sample.prompt: sample.reference[:500] for sample in samples_of(KINDS, 2)}
    with ModelServer(lambda payload: halves[first_prompt(payload)]) as server:
        arguments = ["--tasks", "longcodeu,graphcode", "--limit", 2, *server.args()]
        scored, predicted = lm_eval(*arguments), lm_eval(*arguments, "--predict_only")
    assert not any(doc["scores"] for doc in predicted.docs.values())
    for run in (scored, predicted):
        out = tmp_path / f"re{run.folder.name}"
        assert command("longcode", "rescore", run.folder, "--out", out)[0] == 0
        again = Run(out)
        assert again.docs == scored.docs and again.results.keys() == scored.results.keys()
        for task, row in again.results.items():
            assert row == pytest.approx({key: scored.results[task][key] for key in row}, nan_ok=True)


@pytest.mark.slow
def test_runs_with_errors_reasoning_native_calls_and_seeds(lm_eval, command, undrawn, tmp_path):
    def answer(payload):
        if first_prompt(payload).endswith(failing):
            return refusal("The gateway saw Bearer sk-LEAKED", 400)
        if len(payload["messages"]) > 1:
            return chat('<answer>["ghost"]</answer>', reasoning_content="Let me think it over.")
        call = {"id": "a", "type": "function", "function": {"name": "list_directory", "arguments": '{"path": "."}'}}
        return chat(None, "tool_calls", tool_calls=[call])

    failing = tuple(sample.question for sample in samples_of(["downstream_1hop"], 9, STORED / "format_1/recipe"))
    options = json.dumps({"dataset": str(STORED / "format_1/recipe"), "tool_protocol": "native"})
    with ModelServer(answer) as server:
        arguments = ["--tasks", "graphcode_upstream_1hop,graphcode_downstream_1hop", "--metadata", options]
        runs = [lm_eval(*arguments, *server.args(), "--seed", seed).folder for seed in (1, 2)]
    out = tmp_path / "report"
    assert command("longcode", "report", *runs, "--include-code", "--out", out)[0] == 0
    (row,) = read_table(out, "graphcode-main")
    assert row["run"].endswith("(2 seeds)") and (row["coverage"], row["downstream 1hop"]) == ("50.0", "–")
    assert len({row["seed"] for row in read_table(out, "samples")}) == 2 and "LEAKED" not in all_text(out)
    assert numbers(out, estimate="main", metric="tool_calls")[0]["value"] == "1"
    replies = [reply for sample in samples_in(out).values() for reply in sample["replies"] if reply.get("reasoning")]
    assert {reply["reasoning"] for reply in replies} == {"Let me think it over."}
    assert all(reply["turns"][0][1][0][0].startswith("list_directory(") for reply in replies)


@pytest.mark.slow
@pytest.mark.network
def test_models_with_different_windows_and_a_hostile_name(lm_eval, baseline, command, undrawn, tmp_path):
    samples = {sample.prompt: sample for sample in samples_of(["cu_sa", "dra_t1"], 20)}

    def answer(payload):
        sample = samples.get(first_prompt(payload))
        if sample is None or (payload["model"] != "wide" and sample.entry.id == "cu_sa-8k-000"):
            return HOSTILE
        if payload["model"] != "wide":
            return sample.reference if sample.entry.length in ("8k", "16k") else refusal("", 413)
        return sample.reference if sample.entry.length in ("8k", "16k", "32k") else ""

    with ModelServer(answer) as server:
        arguments = ["--tasks", "longcodeu_cu_sa,longcodeu_dra_t1", "--limit", 20]
        runs = [lm_eval(*arguments, *server.args(model=name)).folder for name in ("narrow", "wide")]
        runs.append(lm_eval(*arguments, *server.args(model="wide"), "--metadata", '{"context": "none"}').folder)
    (results,) = runs[0].rglob("results_*.json")
    results.write_text(json.dumps(json.loads(results.read_text()) | {"model_name": HOSTILE}))
    out = tmp_path / "report"
    code, printed = command("longcode", "report", *runs, baseline("lexical", *arguments), "--out", out)
    assert code == 0

    wide, narrow = read_table(out, "longcodeu-main")[:2]
    assert (narrow["run"], narrow["coverage"], wide["coverage"]) == (f"'{HOSTILE}", "40.0", "100.0")
    assert narrow["average"].startswith("93.8 ") and wide["average"].startswith("60.0 ")
    assert [row["average"][:5] for row in read_table(out, "longcodeu-ranking")][:2] == ["100.0", "93.8 "]
    paired = [(row["A - B"], row["n"], row["verdict"]) for row in read_table(out, "longcodeu-paired")]
    assert paired == [(d, n, "no difference shown") for d, n in (("-12.5", "8"), ("+0.0", "8"), ("-6.2", "16"))]
    assert {row["value"] for row in numbers(out, estimate="memorisation")} == {"0.6"}
    assert numbers(out, estimate="counts", run=f"'{HOSTILE}", task="all", metric="too_long")[0]["value"] == "24"
    page, tex = (out / "index.html").read_text(), (out / "tables/longcodeu-main.tex").read_text()
    assert "<script>alert" not in page + printed and "\\input" not in tex and "textbackslash{}" in tex
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    rows = read_table(out, "samples")
    assert len(rows) == 160 and [row["score"] for row in rows if row["id"] == "cu_sa-8k-000"][:3] == ["0", "1", "0"]


@pytest.mark.slow
@pytest.mark.network
def test_the_results_of_simple_evaluate_become_a_run_folder(lm_eval, command, undrawn, tmp_path):
    from lm_eval import simple_evaluate  # The fixture has made the harness's start quick.

    with ModelServer(lambda payload: '<answer>["wrong"]</answer>') as server:
        results = simple_evaluate(
            model="local-chat-completions",
            model_args=server.args(model="team/coder")[-1],
            tasks=["graphcode_upstream_1hop"],
            limit=2,
        )
    save_run(results, tmp_path / "saved")
    assert command("longcode", "report", tmp_path / "saved", "--out", tmp_path / "report")[0] == 0
    rows = read_table(tmp_path / "report", "samples")
    assert [(row["run"], row["score"], row["lost_invented"] != "0") for row in rows] == [("team/coder", "0", True)] * 2
    assert "given 2 of 125 samples" in (tmp_path / "report/methods.txt").read_text()
    with pytest.raises(LongcodeError, match="log_samples=True"):
        save_run({"configs": results["configs"]}, tmp_path / "saved")


def test_a_run_in_which_nothing_was_scored_still_gets_its_account(command, tmp_path):
    records = [make_record("cu_sa", 0, length="8k", status="too_long"), make_record("upstream_1hop", 0, status="error")]
    code, printed = command("longcode", "report", write_model_run(tmp_path / "run", "m", records), "--out", tmp_path)
    assert code == 0 and read_table(tmp_path, "longcodeu-main") == [{"run": "m", "CU_SA": "–", "coverage": "0.0"}]
    assert numbers(tmp_path, suite="graphcode", task="all", metric="error")[0]["value"] == "1"
    assert "nan" not in printed and not (tmp_path / "figures").exists()


def test_a_shared_file_gives_the_same_numbers_and_says_that_it_holds_scores_only(command, undrawn, tmp_path):
    records = scripted_records(["callers"], 6, lambda number, step: 10 + number) + probe_records(lambda *_: 1, groups=2)
    run = write_model_run(tmp_path / "run", "m", records)
    assert command("longcode", "share", run, "--out", tmp_path / "scores.json")[0] == 0
    own, shared = tmp_path / "own", tmp_path / "shared"
    assert command("longcode", "report", run, "--out", own)[0] == 0
    assert command("longcode", "report", tmp_path / "scores.json", "--out", shared)[0] == 0
    assert numbers(own, metric="score") == numbers(shared, metric="score")
    for sample in samples_in(shared).values():
        (reply,) = sample["replies"]
        assert "reply" not in reply and "scores only" in reply["remarks"][0]


@pytest.mark.slow
def test_options_and_a_reused_output_folder(command, tmp_path):
    records = scripted_records(["cu_p", "find"], 6, lambda number, step: 10 + number)
    records += [make_record(kind, number) for kind in ("upstream_1hop", "downstream_1hop") for number in range(6)]
    first, second = (write_model_run(tmp_path / name, f"org/{name}", records) for name in ("lr=1", "b"))
    out = tmp_path / "report"
    (out / "tables").mkdir(parents=True)
    (out / "tables/longcodeu-mine.csv").write_text("")
    options = ["--label", f"{first}=A (t=0)", "--label", "org/b=B", "--figure-width", "5in", "--page-size", "0.01"]
    assert command("longcode", "report", first, second, "--out", out, *options)[0] == 0
    assert sum(path.is_file() for path in out.rglob("*")) <= 90
    assert [row["run"] for row in read_table(out, "graphcode-ranking")] == ["A (t=0)", "B"]
    assert b"/MediaBox [ 0 0 360 " in (out / "figures/longcodeu-recall.pdf").read_bytes()

    assert command("longcode", "report", first, "--out", out, "--tasks", "graphcode_upstream_1hop")[0] == 0
    assert list(read_table(out, "graphcode-main")[0]) == ["run", "upstream 1hop", "coverage"]
    assert [path.name for path in out.glob("*/longcodeu*")] == ["longcodeu-mine.csv"] and not (out / "samples").exists()
    for wrong, message in ((["--label", "typo=A"], "org/lr=1"), (["--tasks", "longcodeu_ldu"], "No run has")):
        code, printed = command("longcode", "report", first, "--out", out, *wrong)
        assert code == 1 and message in printed and (out / "tables/graphcode-main.csv").exists()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_or_a_users_own_file_leaves_the_folder_as_it_was(command, undrawn, tmp_path, monkeypatch):
    old, new = (write_model_run(tmp_path / name, name, [make_record("upstream_1hop", 0)]) for name in ("old", "new"))
    out = tmp_path / "report"
    assert command("longcode", "report", old, "--out", out)[0] == 0
    (out / "tables/graphcode-ranking.csv").write_text("mine")
    before = contents(out)
    code, printed = command("longcode", "report", old, new, "--out", out)
    assert code == 1 and "graphcode-ranking.csv" in printed and contents(out) == before

    def write_bytes(path, content, write=Path.write_bytes):
        if content.lstrip().startswith(b"<!doctype"):
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    code, printed = command("longcode", "report", new, "--out", out)
    assert code == 1 and "No space left" in printed and contents(out) == before


def test_several_runs_in_one_folder_and_runs_on_other_data(command, undrawn, tmp_path):
    for kind in ("upstream_1hop", "downstream_1hop", "downstream_1hop"):
        write_model_run(tmp_path / "many", "m", [make_record(kind, 0, reply='<answer>["load", "save"]</answer>')])
    write_model_run(tmp_path / "many", "other", [make_record("upstream_1hop", 0)], dataset_hash="def456")
    code, printed = command("longcode", "report", tmp_path / "many", "--out", tmp_path / "report")
    assert code == 0 and "def456" in printed
    joined, repeated = read_table(tmp_path / "report", "graphcode_1-main")
    assert joined["run"] != repeated["run"] and (joined["average"][:5], repeated["average"]) == ("100.0", "–")
    assert [row["run"] for row in read_table(tmp_path / "report", "graphcode_2-main")] == ["other"]


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("samples_*", lambda path: path.unlink(), "--log_samples"),
        ("samples_*", lambda path: path.write_text(path.read_text()[:-30]), "2 samples can be read, of 3"),
        ("samples_*", lambda path: path.write_text(path.read_text() * 2), "cu_p-8k-000 more than once"),
        ("samples_*", lambda path: path.write_text(path.read_text().splitlines(True)[0] * 3), "more than once"),
        ("results_*", lambda path: path.write_text(path.read_text()[:50]), "half-written"),
        ("oracle", shutil.rmtree, "holds no finished run"),
    ],
)
@pytest.mark.parametrize("name", ["report", "rescore"])
@pytest.mark.network
def test_a_broken_run_folder_gets_a_clear_message(baseline, command, tmp_path, name, pattern, damage, message):
    folder = baseline("oracle", "--tasks", "longcodeu_cu_p", "--limit", 3)
    damage(next(folder.rglob(pattern)))
    code, printed = command("longcode", name, folder, "--out", tmp_path / "out")
    assert code == 1 and message in printed
