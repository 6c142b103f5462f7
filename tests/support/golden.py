"""The runs whose outcome at commit 0883017 is kept in tests/stored/golden. They use only the public commands."""

import json

from tests.support import STORED
from tests.support.model_server import chat, refusal
from tests.support.projects import write

GOLDEN = STORED / "golden"
RECIPE = GOLDEN.parent / "format_1/recipe"
# A reply cache is keyed by the server's address, so the runs that fill and read one use this address.
CACHED_ADDRESS = "http://127.0.0.1:18883"

FILES = {
    "src/net/io.py": "def send(a, b):\n    mount()\n",
    "src/net/empty.py": "",
    "src/net/table.py": "".join(f"value_{n} = {n}\n" for n in range(1, 901)),
    "src/net/wide.py": "a" * 5000 + "!\n",
    "src/net/lib.rs": "fn hidden() {}\n",
    "tsconfig.json": "{}\n",
    "README.md": "# Net\n",
    **{f"many/file_with_a_rather_long_name_{n:03d}.py": "" for n in range(260)},
}
IO = "src/net/io.py"
TURNS = [
    [("list_directory", {"path": path}) for path in (".", "src/net", "many", IO, "nowhere", "../up")],
    [
        ("read_file", {"path": IO}),
        ("read_file", {"path": "src/net/table.py", "start_line": 5}),
        ("read_file", {"path": "src/net/wide.py"}),
        ("read_file", {"path": "src/net/empty.py"}),
        ("read_file", {"path": IO, "start_line": 9}),
        ("read_file", {"path": "io.py"}),
        ("read_file", {"path": "gone.py"}),
        ("read_file", {"path": "src"}),
    ],
    "Let me think about it.",
    [("search_in_file", {"path": IO, "pattern": pattern}) for pattern in ("mount", "absent", "send(", "(a{999}){999}")]
    + [("search_in_file", {"path": "src/net/table.py", "pattern": "value"})],
    [
        ("run", {}),
        ("read_file", {"file": IO}),
        ("read_file", {"path": IO, "end_line": "last"}),
        ("read_file", {"path": "x" * 600}),
        ("read_file", [IO]),
        ("search_in_file", {"path": IO}),
    ],
    [("list_directory", {})] * 10,
    '<tool_call>{oops</tool_call><tool_call>{"arguments": {}}</tool_call>',
    "",
    [("read_file", {"path": IO, "start_line": "2", "end_line": -1})],
    '<answer>["mount"]</answer>',
]


def official_options(root):
    """One invented record in the published GraphCode layout, over FILES."""
    metadata = {"anchor": "send", "anchor_file": IO, "anchor_source": "def send(a, b):"}
    record = {"sample_id": "net", "repo": "acme/net", "question_type": "downstream", "hop_depth": 1}
    write(
        root / "records",
        {"bench500_balanced.jsonl": json.dumps(record | {"gold": {"hop_1": ["mount"]}, "metadata": metadata})},
    )
    write(root / "repos/acme/net", FILES)
    return {"official_dataset": str(root / "records"), "repos_dir": str(root / "repos")}


def scripted_agent(window_turns=None):
    """Plays TURNS under either protocol. A history of more than `window_turns` replies is refused as too long."""

    def answer(payload):
        turn = sum(message["role"] == "assistant" for message in payload["messages"])
        if window_turns is not None and turn > window_turns:
            return refusal("This model's maximum context length is 8192 tokens.")
        step = TURNS[-1] if "This is your last reply" in payload["messages"][-1]["content"] else TURNS[turn]
        if isinstance(step, str):
            return step
        if "tools" not in payload:
            return "".join(f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>" for n, a in step)
        calls = [
            {"id": f"t{turn}c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for number, (name, given) in enumerate(step)
        ]
        return chat(None, "tool_calls", tool_calls=calls)

    return answer


# Each episode's task, options, and the replies after which the window is full.
EPISODES = {
    "every tool and error": ("graphcode_official_downstream_1hop", {}, None),
    "a full window": ("graphcode_upstream_2hop", {"dataset": str(RECIPE)}, 1),
    "three turns": ("graphcode_downstream_2hop", {"dataset": str(RECIPE), "max_turns": 3}, None),
    "one turn": ("graphcode_upstream_1hop", {"dataset": str(RECIPE), "max_turns": 1}, None),
    "no context": ("graphcode_downstream_1hop", {"dataset": str(RECIPE), "context": "none"}, None),
}


def play_episode(lm_eval, server, root, name, protocol):
    """What the server was sent last, how often it was asked, and what was logged."""
    task, options, window_turns = EPISODES[name]
    server.answer, server.payloads = scripted_agent(window_turns), []
    options = (options or official_options(root)) | {"tool_protocol": protocol}
    (doc,) = lm_eval("--tasks", task, "--metadata", json.dumps(options), *server.args()).docs.values()
    return {
        "budgets": [payload["max_tokens"] for payload in server.payloads],
        "messages": server.payloads[-1]["messages"],
        "tools": next((payload["tools"] for payload in server.payloads if "tools" in payload), None),
        "logged": {key: doc[key] for key in ("status", "turns", "transcript", "files_opened", "reply", "scores")},
    }


def cached_run_arguments(protocol, cache):
    return [
        *("--tasks", "longcodeu,graphcode", "--model", "local-chat-completions", "--use_cache", cache),
        *("--model_args", f"model=m,base_url={CACHED_ADDRESS}/v1/chat/completions"),
        *("--metadata", json.dumps({"dataset": str(RECIPE), "tool_protocol": protocol})),
    ]
