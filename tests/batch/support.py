"""One scripted model, and the result files that each provider would make of its replies."""

import json
import zlib

from lm_eval_longcode.core.options import Options
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.tasks import expand_tasks


def text_of(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def scripted_model(tasks, limit=None, **options):
    """Return a function from a request's body to a reply that is right, partly right or unreadable."""
    replies = {}
    for task in choose(expand_tasks([tasks]), Options.from_metadata(options), limit):
        for sample in map(task.selection.dataset.load, task.entries):
            kind = KINDS[sample.entry.kind]
            partly = kind.format_reply([sample.gold[0], "nowhere.py::invented"])
            replies[sample.prompt] = [sample.reference, partly, ""][zlib.crc32(sample.entry.id.encode()) % 3]
    return lambda body: replies[text_of(body)]


def read_lines(folder):
    return [json.loads(line) for path in sorted(folder.glob("*.jsonl")) for line in path.read_text().splitlines()]


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def openai_result(custom_id, text, tokens=0, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    body = {"id": "c", "object": "chat.completion", "created": 0, "model": "m-1", "choices": [choice], "usage": usage}
    return {"id": "batch_req_1", "custom_id": custom_id, "response": {"status_code": 200, "body": body}, "error": None}


def anthropic_result(custom_id, text, tokens=0):
    usage = {"input_tokens": 90, "cache_read_input_tokens": tokens - 90, "output_tokens": 9}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m-1", "usage": usage}
    message |= {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    return {"custom_id": custom_id, "result": {"type": "succeeded", "message": message}}


def result_of(line, answer):
    """Return the result line for a line of any of the formats."""
    if "body" in line:
        return openai_result(line["custom_id"], answer(line["body"]), len(text_of(line["body"])) // 3)
    if "params" in line:
        return anthropic_result(line["custom_id"], answer(line["params"]), len(text_of(line["params"])) // 3)
    return {"id": line["id"], "reply": answer(line)}
