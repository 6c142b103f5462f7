"""The official tasks, on invented files in the published layouts."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import Entry
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.longcodeu.official import make_sample, read_answer
from lm_eval_longcode.suites.longcodeu.suite import anchor_name_in
from tests.support.hub import Hub
from tests.support.kinds import GRAPHCODE_KINDS
from tests.support.model_server import ModelServer, first_prompt
from tests.support.projects import commit, write
from tests.support.runs import program

CLAMP = "def clamp(x, top):\n    low = min(x, top)\n    return low"
RESETS = ["def reset(self):\n    self.n = 0", "def reset(self, hard):\n    self.log.clear()\n    return hard"]
ANCHOR = "def send(self):\n        self.link.send()"
CODE = f"```\n        torn = 1\n\n{CLAMP}\n\n    def reset(self):\n        self.n = 0\n```\n```\n{RESETS[1]}\n```\n"
PAGE = "Shrink the grid.\n\n```\nfit()\n```"
TASKS = {  # the label and the anchor, `ans`, and a right reply
    "CU_P": ("", ["clamp", "reset"], "Function_names = [clamp, reset]"),
    "CU_SA": ("The given programming requirement:Keep it low.\n", CLAMP, CLAMP),
    "CU_DFA": ("", {"cfg = build(": 7}, "###### The extracted code line ######\ncfg = build(\n    1,\n)"),
    "DRA_T1": (f"The given function is:\n```\n{ANCHOR}\n```\n", ["clamp", "send"], f"{CLAMP}\n\n{ANCHOR}"),
    "DRA_T2": (
        "The programming requirement of the send function is:\n```\ndef send():\n```\n",
        {"clamp": CLAMP},
        CLAMP,
    ),
    "SRE_T1": (f"The target function is:\n```\n{ANCHOR}\n```\n", '["reset", "clamp"]', f"{RESETS[1]}\n\n{CLAMP}"),
    "SRE_T2": ("The programming requirement of the send function is:```\ndef send():\n```\n", ["reset"], RESETS[0]),
    "LDU": (
        "The API name:\nfit\\_grid",
        PAGE,
        f"```\n# The sequence number\n0\n\n# The complete documentation\n{PAGE}\n```",
    ),
}


def prompt_of(task, number):
    instruction = f"Do {task} like this:\n```\ndef function_name_1():\n```\n"
    context = f"The long Python source codes are as follows:\n{CODE}"
    if task == "LDU":
        context = f"The multiple natural language documentations:\n[0]\n<BEGIN>\n{PAGE}\n<END>\n"
    return f"{instruction}{context}{'#' * number}\n{TASKS[task][0]}{instruction}The output is:\n"


def longcodeu_files(count=2):
    labels = ["0~8K", "8K～16K"]
    return {
        f"data/{task}/{n}.jsonl": json.dumps(
            {"id": n, "context_length": labels[n % 2], "prompt": prompt_of(task, n), "ans": TASKS[task][1]}
        ).encode()
        for task in TASKS
        for n in range(count)
    }


def test_the_eight_tasks_send_prompts_verbatim_and_score_right_replies_one(tmp_path, lm_eval):
    folder = write(tmp_path / "official", longcodeu_files())
    replies = {prompt_of(task, n): TASKS[task][2] for task in TASKS for n in range(2)}
    with ModelServer(lambda payload: replies.get(first_prompt(payload))) as server:
        arguments = ["--tasks", "longcodeu_official", *server.args(), "--metadata"]
        run = lm_eval(*arguments, json.dumps({"official_dataset": str(folder)}))
        assert [run.value("longcodeu_official", key) for key in ("score", "score_016k", "coverage")] == [1, 1, 1]
        lm_eval(*arguments, json.dumps({"official_dataset": str(folder), "context": "none", "lengths": "8k"}))
    blind = [first_prompt(payload) for payload in server.payloads[16:]]
    assert (
        len(blind) == 8
        and not any("def clamp" in p or "Shrink" in p for p in blind)
        and sum(ANCHOR in p for p in blind) == 2
    )


@pytest.mark.parametrize("layout_is_known", [True, False])
def test_echoing_the_signature_earns_nothing_where_gold_names_the_anchor(layout_is_known):
    signature = 'def send(self, packet):\n        """Send a packet.'
    prompt = prompt_of("DRA_T2", 0).replace("def send():", signature)
    if not layout_is_known:
        prompt = prompt.replace("The long Python", "Some")
    sample = make_sample(Entry("dra_t2-0", "dra_t2", "", "python", "c", 2048, "8k"), prompt, ["send", "clamp"])
    for echo in (signature, f'{signature}"""\n        pass', "def send(self, packet):\n    self.link.send(packet)"):
        for anchor_name in (sample.anchor.name, anchor_name_in(sample.question)):  # the second, for older logs
            record = replace(Record.of_sample(sample, official=True), anchor_name=anchor_name)
            assert judge(replace(record, reply=echo)).scores["score"] == 0
            with_callee = judge(replace(record, reply=KINDS["dra_t2"].format_reply([echo, CLAMP]))).scores
            assert (with_callee["recall"], with_callee["precision"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("kind", "ans", "gold"),
    [
        ("cu_p", "a, b", ["a", "b"]),
        ("cu_p", {"a": "def a(): ...", "b": 1}, ["a", "b"]),
        ("cu_dfa", '{"7": "x = 1"}', ["x = 1"]),
        ("cu_dfa", "[a, b] = pair", ["[a, b] = pair"]),
        ("cu_sa", json.dumps(CLAMP), [CLAMP]),
        ("dra_t1", "clamp", ["clamp"]),
        ("sre_t1", {"clamp": 0.9}, ["clamp"]),
        ("ldu", ["[1] A page."], ["[1] A page."]),
    ],
)
def test_each_shape_of_ans(kind, ans, gold):
    assert read_answer(KINDS[kind], ans) == gold


@pytest.mark.parametrize("ans", [None, 7, [], [["a"]], [{"name": "a"}], ["not a name"], "two words"])
def test_any_other_shape_is_refused_loudly(tmp_path, command, ans):
    record = {"id": 0, "context_length": "0~8K", "prompt": "p", "ans": ans}
    options = json.dumps({"official_dataset": str(write(tmp_path, {"data/DRA_T1/0.jsonl": json.dumps(record)}))})
    code, printed = command("longcode", "fetch", "--tasks", "longcodeu_official_dra_t1", "--metadata", options)
    assert code == 1 and "data/DRA_T1/0.jsonl, line 1: cannot read `ans`" in printed


@pytest.mark.slow
def test_the_hub_is_asked_only_for_what_is_needed_through_429s_and_then_not_at_all(tmp_path):
    def fetch(limit):
        command = [program("longcode"), "fetch", "--tasks", "longcodeu_official_cu_p", "--limit", str(limit)]
        return subprocess.run(command, env=os.environ | hub.environment(tmp_path), capture_output=True, text=True)

    with Hub() as hub:
        hub.add("longcodeu/longcodeu-dataset", longcodeu_files(20))
        hub.throttled = 3
        assert fetch(2).returncode == 0 and len(hub.downloads) == 2
        assert fetch(4).returncode == 0 and len(hub.downloads) == len(set(hub.downloads)) == 4
    assert "4 of 4 samples are ready" in fetch(4).stdout
    assert "Cannot download longcodeu/longcodeu-dataset" in fetch(5).stderr


def graphcode_folder(root):
    def record(kind, name, source):
        direction, _, hops = kind.partition("_")
        gold = (
            {"calls": ["mount"]} if kind == "downstream_1hop" else {"hop_1": ["mount"], "hop_2": ["mount", "request"]}
        )
        metadata = {"anchor": "send", "anchor_file": "/tmp/x/net/src/net/io.py", "anchor_source": source}
        fields = {"sample_id": name, "repo": "acme/net", "question_type": direction, "hop_depth": int(hops[0])}
        return json.dumps(
            fields | {"gold": gold, "metadata": metadata | {"created_at": "2026-03-20T16:58:18.104721+00:00"}}
        )

    lines = [record(kind, kind, "def send(a, ...") for kind in GRAPHCODE_KINDS]
    return write(
        root, {"bench500_balanced.jsonl": "\n".join([*lines, record("upstream_1hop", "stale", "def send(z):")])}
    )


@pytest.mark.parametrize("way", ["repos_dir", "clone"])
def test_the_four_strata_and_a_record_that_does_not_match(tmp_path, lm_eval, monkeypatch, way):
    repo = commit(
        tmp_path / "repos/acme/net", {"src/net/io.py": "def send(a, b):\n    mount()\n"}, "2026-03-01T00:00:00Z"
    )
    options = {"official_dataset": str(graphcode_folder(tmp_path / "official"))}
    if way == "clone":
        commit(repo, {"src/net/io.py": "def send(z):\n    pass\n"}, "2026-04-01T00:00:00Z")
        redirect = {"COUNT": "1", "KEY_0": f"url.file://{repo}.insteadOf", "VALUE_0": "https://github.com/acme/net.git"}
        for key, value in redirect.items():
            monkeypatch.setenv(f"GIT_CONFIG_{key}", value)
        monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path / "cache"))
    else:
        options["repos_dir"] = str(tmp_path / "repos")

    def answer(payload):
        if "2:     mount()" in payload["messages"][-1]["content"]:
            return '<answer>["mount"]</answer>'
        return '<tool_call>{"name": "read_file", "arguments": {"path": "src/net/io.py"}}</tool_call>'

    with ModelServer(answer) as server:
        run = lm_eval("--tasks", "graphcode_official", "--metadata", json.dumps(options), *server.args())
    assert [run.value(f"graphcode_official_{kind}", "f1") for kind in GRAPHCODE_KINDS] == pytest.approx([1, 2 / 3] * 2)
    assert [run.value("graphcode_official_upstream_2hop", f"f1_hop_{n}") for n in (1, 2)] == [1, 0]
    assert run.docs["stale"]["status"] == "error" and "is not in src/net/io.py" in run.docs["stale"]["detail"]


def test_a_folder_in_another_layout_is_refused(tmp_path, lm_eval):
    with ModelServer(lambda payload: "") as server, pytest.raises(LongcodeError, match="has no data/<TASK>"):
        lm_eval(
            "--tasks",
            "longcodeu_official",
            "--metadata",
            json.dumps({"official_dataset": str(tmp_path)}),
            *server.args(),
        )
