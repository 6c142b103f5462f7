"""Reads tool calls out of a reply: from its text, in the forms that models are trained on, or an API's fields."""

import ast
import itertools
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.agent.tools import Call, Tool
from lm_eval_longcode.agent.wording import AgentRules
from lm_eval_longcode.scoring.names import has_tagged_answer
from lm_eval_longcode.scoring.replies import without_fences

_MOST_CALLS = 200  # places that are tried for each form
_LONGEST_CALL = 4000  # characters
MAX_REPLAYED_CALL = 1200  # characters: two arguments of the longest size, and the rest of a call
MAX_REPLAYED_TEXT = 8000
_CALL_FORM = '{"name": "read_file", "arguments": {"path": "..."}}'
_NAME_KEYS = ("name", "tool_name", "tool", "action", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "action_input")

_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|(?=<tool_call>)|\Z)", re.DOTALL)
_CALL_START = re.compile(r"\s*(?:[{\[]|<f|```|\w+\s*<arg_key>)")
# Where the talk before a call in a family's own form ends.
_TALK_END = re.compile(r"<[|｜]|<[^<>\n]{0,20}(?:tool|function|invoke)|\[TOOL_CALLS\]|\]<\]|```|\[\s*\Z|\w*\s?to=")
_BACKSLASH = re.compile(r'\\(?:(["\\/nrt]|u[0-9a-fA-F]{4})|)')
_SPECIAL_TOKEN = r"<[|｜][^<>\n]{1,50}>"
_MARKED = re.compile(rf"{_SPECIAL_TOKEN}|\[TOOL_CALLS\]|<\w*:?(?:tool|function)_calls?>|\bto=functions\.")

_XML_CALL = re.compile(
    r"""<(?:function=|(?:function|[^<>=/\n]{0,12}invoke) name=|\|open\|>call tool=)"""
    r"""["']?([\w.-]+)[^<>\n]*(?:<\|sep\|)?>"""
)
_XML_END = re.compile(r"</function>|</[^<>\n]{0,12}invoke>|<\|close\|>call|</tool_call>")
_XML_ARGUMENT = re.compile(
    r"""<(?:parameter ?= ?|[^<>=/\n]{0,12}param(?:eter)? name=|\|open\|>argument key=)"""
    r"""["']?(\w+)[^<>\n]*(?:<\|sep\|)?>"""
    r"\n?(.*?)\n?(?:</[^<>\n]{0,12}param(?:eter)?>|<\|close\|>argument|(?=<parameter[= ])|\Z)",
    re.DOTALL,
)
_XML_ELEMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)
_KEY_AND_VALUE = re.compile(
    r"\s*<[\w|]*arg_key[:\w]*>(\w+)</[^<>]+>\s*(?:<[\w|]*arg_type>\w*</[^<>]+>\s*)?"
    r"<[\w|]*arg_value[:\w]*>(.{0,1000}?)</[\w|]*arg_value[:\w]*>",
    re.DOTALL,
)
_GEMMA_CALL = re.compile(r"\bcall:(\w+)\{")
_GEMMA_ARGUMENT = re.compile(
    r'\s*(\w+):\s*(?:(<\|"\|>|<escape>|")(.*?)\2|(.*?))\s*(?:,(?=\s*\w+:)|(\})(?=\s*(?:<|call:|\Z)|\n))', re.DOTALL
)
_BEFORE_NAME = r"(?:\[TOOL_CALLS\]\s?|\bto=(?:\w+\.)?|<\|tool_call_begin\|>\s?(?:functions\.)?)"
_NAME_AFTER_MARK = rf"{_BEFORE_NAME}(?!tool_call\b)(\w+)"  # Harmony may address the protocol's tag, which is no tool.
_BEFORE_ARGUMENTS = (
    rf"(?::\d+)?(?:{_SPECIAL_TOKEN}|\[ARGS\]|\[CALL_ID\]\w+(?=\[)|Action Input:|commentary|json|code|[\s`(]){{0,12}}"
)


class WrittenCalls(NamedTuple):
    calls: list[Call]
    replayed: str  # the reply as it goes into the history: up to the last call that runs, with over-long calls clipped


class _Found(NamedTuple):
    start: int
    end: int
    call: Call


def find_written_calls(text: str, rules: AgentRules) -> WrittenCalls:
    """Return the calls of a reply's text: those in the protocol's tags, or else those in any other form."""
    tools = {tool.name: tool for tool in rules.tools}
    calls: list[Call] = []
    replayed = ""
    position = 0
    for tag in _matches(_TAGGED, text):
        if not tag[0].endswith("</tool_call>") and not _CALL_START.match(tag[1]):
            continue  # The model only speaks of the tag.
        if len(calls) < rules.max_calls:
            replayed += f"{text[position : tag.start()]}{_in_tags(tag[1])}"
            position = tag.end()
        calls += _calls_in_tag(tag[1], tools)
    if calls:
        return WrittenCalls(calls, replayed)
    start, calls = _other_forms(text, tools)
    if not calls:
        return WrittenCalls([], text[:MAX_REPLAYED_TEXT])
    # A chat template may refuse or misread special tokens in a message, so the history gets the protocol's form.
    talk = _TALK_END.split(text[:start], maxsplit=1)[0][:MAX_REPLAYED_TEXT]
    bodies = (json.dumps({"name": call.name, "arguments": call.arguments}) for call in calls[: rules.max_calls])
    return WrittenCalls(calls, talk + "".join(map(_in_tags, bodies)))


def read_call(value: Any) -> Call:
    """Make a call of a JSON value that should have a `name` and `arguments`."""
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        return Call("", {}, error=f"The call names no tool. Write it as {_CALL_FORM}")
    arguments = next((value[key] for key in _ARGUMENT_KEYS if key in value), None) or {}
    if isinstance(arguments, str):
        try:
            arguments, _ = _load_json(without_fences(arguments))
        except ValueError as error:
            return unreadable_call(str(error), value["name"])
    return Call(value["name"], arguments)


def unreadable_call(cause: str, name: str = "") -> Call:
    return Call(name, {}, error=f"The call is not valid JSON ({cause[:100]}). Write backslashes twice: {_CALL_FORM}")


def _in_tags(body: str) -> str:
    return f"<tool_call>{body[:MAX_REPLAYED_CALL]}</tool_call>"


def _calls_in_tag(body: str, tools: Mapping[str, Tool]) -> list[Call]:
    code = without_fences(body)
    if code in tools:
        return [Call(code, {}, recovered=True)]
    try:
        value, end = _load_json(code)
    except ValueError as error:
        return _other_forms(body, tools)[1] or [unreadable_call(str(error))]
    call = read_call(value)
    if call.error or end < len(code):
        return _other_forms(body, tools)[1] or [call]
    return [replace(call, recovered=code != body.strip() or _escaped(code) != code)]


def _escaped(text: str) -> str:
    """A backslash that starts no escape which a path or a pattern can mean, as in `\\bname\\(`, is meant literally."""
    return _BACKSLASH.sub(lambda escape: escape[0] if escape[1] else r"\u005c", text)


def _load_json(text: str, start: int = 0) -> tuple[Any, int]:
    """Return the JSON value at `start` and its end, or raise ValueError."""
    escaped = _escaped(text[start:])
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(escaped)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    return value, start + end - (len(r"\u005c") - 1) * escaped.count(r"\u005c", 0, end)


def _other_forms(text: str, tools: Mapping[str, Tool]) -> tuple[int, list[Call]]:
    """Return where the first call in any family's form starts, and the distinct calls in order."""
    finders = [_xml_calls, _key_value_calls, _gemma_calls]
    # Beside an answer, what merely looks like a call is the model's account of what it did.
    if _MARKED.search(text) or not has_tagged_answer(text):
        finders += [_json_calls, _name_and_json_calls, _python_calls, _element_calls]
    text = text.replace("]<]minimax[>[", " " * len("]<]minimax[>["))
    kept: list[_Found] = []
    for found in sorted((found for finder in finders for found in finder(text, tools)), key=lambda found: found.start):
        if not kept or found.start >= kept[-1].end:
            kept.append(found)
    return kept[0].start if kept else 0, list({repr(found.call): found.call for found in kept}.values())


def _found(start: int, end: int, name: str, arguments: Any) -> _Found:
    return _Found(start, end, replace(read_call({"name": name, "arguments": arguments}), recovered=True))


def _matches(pattern: str | re.Pattern[str], text: str) -> list[re.Match[str]]:
    return list(itertools.islice(re.finditer(pattern, text), _MOST_CALLS))


def _any_of(tools: Mapping[str, Tool]) -> str:
    return "|".join(map(re.escape, tools))


def _with_json_arguments(text: str, start: int, name: str, position: int) -> _Found:
    try:
        arguments, end = _load_json(text[: position + _LONGEST_CALL], position)
    except ValueError as error:
        return _Found(start, position, unreadable_call(str(error), name))
    return _found(start, end, name, arguments)


def _xml_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """`<function=name>` of Qwen and Llama 3.1, and `<invoke name="name">` of DeepSeek, MiniMax, Claude and others."""
    heads = _matches(_XML_CALL, text)
    for head, following in itertools.zip_longest(heads, heads[1:]):
        name = head[1].rpartition(".")[2]
        limit = following.start() if following else len(text)
        body = _XML_END.split(text[head.end() : min(limit, head.end() + _LONGEST_CALL)], maxsplit=1)[0]
        if body.lstrip().startswith("{"):
            yield _with_json_arguments(text, head.start(), name, text.index("{", head.end()))
            continue
        pairs = _XML_ARGUMENT.findall(body) or [(key, value.strip()) for key, value in _XML_ELEMENT.findall(body)]
        arguments = {key: value.removeprefix("<![CDATA[").removesuffix("]]>") for key, value in pairs}
        yield _found(head.start(), head.end() + len(body), name, arguments)


def _element_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """`<name><key>value</key></name>`."""
    for call in _matches(rf"(?s)<({_any_of(tools)})>(.{{0,{_LONGEST_CALL}}}?)</\1>", text):
        yield _found(call.start(), call.end(), call[1], dict(_XML_ELEMENT.findall(call[2])))


def _key_value_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """`name<arg_key>key</arg_key><arg_value>value</arg_value>` of GLM and Hunyuan."""
    for head in _matches(r"(?:^|(?<=[>\n]))(\w{1,64})\s{0,9}(?:<tool_sep[:\w]*>\s*)?(?=<[\w|]*arg_key)", text):
        arguments = {}
        end = head.end()
        while pair := _KEY_AND_VALUE.match(text, end):
            arguments[pair[1]] = pair[2]
            end = pair.end()
        yield _found(head.start(), end, head[1], arguments)


def _gemma_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """`call:name{key:<|"|>value<|"|>,number:3}`."""
    for head in _matches(_GEMMA_CALL, text):
        arguments = {}
        end = head.end()
        while not text.startswith("}", end) and (pair := _GEMMA_ARGUMENT.match(text, end, head.end() + _LONGEST_CALL)):
            arguments[pair[1]] = pair[3] if pair[2] else pair[4]
            end = pair.end()
            if pair[5]:
                break
        yield _found(head.start(), end, head[1], arguments)


def _name_and_json_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """A name, perhaps some tokens, and the arguments as JSON: Mistral, Harmony, DeepSeek V3 and Kimi."""
    for head in _matches(rf"(?:{_NAME_AFTER_MARK}|({_any_of(tools)})){_BEFORE_ARGUMENTS}(?=\{{\s*[\"}}])", text):
        yield _with_json_arguments(text, head.start(), head[1] or head[2], head.end())


def _json_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """A JSON object with the name and the arguments: Llama, Cohere, Granite and Phi. Apertus's key is the name."""
    for start in _matches(r'\{\s{0,40}"', text):
        try:
            value, end = _load_json(text[: start.start() + _LONGEST_CALL], start.start())
        except ValueError:
            continue
        names = [value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)]
        names.sort(key=lambda name: name not in tools)
        arguments = [value[key] for key in _ARGUMENT_KEYS if key in value]
        is_whole_reply = text[start.start() : end] == without_fences(text)
        # Two of these three make it a call. So one of a tool that does not exist gets its error, as it would in tags.
        if names and (names[0] in tools) + bool(arguments) + is_whole_reply >= 2:
            yield _found(start.start(), end, names[0], next(iter(arguments), {}))
        elif len(value) == 1 and next(iter(value)) in tools:
            yield _found(start.start(), end, *value.popitem())


def _python_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[_Found]:
    """`name(key="value")` of Llama 4, Gemma 3, OLMo and LFM. It is parsed, and never run."""
    string = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
    for call in _matches(rf"""\b({_any_of(tools)})\((?:{string}|[^()"']){{0,500}}\)""", text):
        # As in JSON, a backslash before any other character than these is meant literally.
        code = re.sub(r"""\\(["'\\nrt])?""", lambda escape: escape[0] if escape[1] else "\\\\", call[0])
        is_raw = re.search(r"""[(=,]\s*r["']""", call[0]) is not None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                node = ast.parse(call[0] if is_raw else code, mode="eval").body
            if not isinstance(node, ast.Call):
                continue
            names = [parameter.name for parameter in tools[call[1]].parameters]
            arguments = dict(zip(names, map(ast.literal_eval, node.args), strict=False))
            arguments |= {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            continue
        if not all(value is None or isinstance(value, (str, int, float)) for value in arguments.values()):
            continue  # The model only speaks of the tool, as in `read_file(...)`.
        if arguments or text.endswith("[", 0, call.start()) or call[0] == text.strip():
            yield _found(call.start(), call.end(), call[1], arguments)
