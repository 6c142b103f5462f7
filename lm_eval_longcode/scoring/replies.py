"""Takes a reply's reasoning and leaked special tokens off, in the marks of any model family."""

import itertools
import re

THOUGHT_START = "<think>"
MAX_REPLY_CHARACTERS = 2_000_000  # a longer reply is not read
FENCE = re.compile(r"^[ \t]*(`{3,})[\w+-]*[ \t]*$", re.MULTILINE)

_TAG = r"(?:seed:|mm:|ifm\|)?(?:think(?:ing|_fast|_faster)?|thought|reasoning|scratch_pad)(?::\w+)?"
# A message of the Harmony format or its like that goes to a tool. It ends the reasoning, and stays in the text.
_TO_TOOL = r"(?:<\|channel\|>\w+ )?to=(?!self\b|user\b)[\w.]+ ?(?:json|code)?<\|"
# Harmony's commentary is reasoning, unless it holds a call in the form that the prompt asks for.
_HOLDS_CALL = r"(?=(?:(?!<\||assistantfinal)[\s\S]){0,2000}<tool_call>)"
_COMMENTARY = rf"(?P<commentary><\|channel\|>commentary(?: ?(?:<\|constrain\|>)?\w+)?<\|message\|>){_HOLDS_CALL}"
_REASONING_MARKS = (
    (rf"<{_TAG}>", rf"</{_TAG}>"),
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|open\|> ?think ?<\|sep\|>", r"<\|close\|> ?think ?<\|sep\|>"),  # Kimi K3
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),
    (r"<\|content_thinking\|>", r"<\|content_(?:text|invoke_tool_json)\|>"),  # Inkling
    (r"<\|channel\|>analysis(?! to=)", r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?<\|message\|>"),  # Harmony
    (r"to=self<\|message\|>", r"to=user<\|message\|>"),  # Muse
)
_OPEN = re.compile("|".join(start for start, _ in _REASONING_MARKS), re.IGNORECASE)
_CLOSE = re.compile(
    "|".join([*(end for _, end in _REASONING_MARKS), rf"<\|start\|>assistant ?(?={_TO_TOOL})", _COMMENTARY]),
    re.IGNORECASE,
)
_MARK_SIGNS = ("think", "thought", "reasoning", "scratch_pad", "<|", "|>")  # Each mark holds one.
# Reasoning whose marks are plain words. They count only if the first begins the reply and the second follows.
_WORDED_MARKS = (
    (re.compile(r"\s*Here(?:'s| is) my thought process:"), re.compile(r"Here(?:'s| is) my response: ?")),  # Granite
    (  # Harmony, decoded without its special tokens
        re.compile(r"\s*analysis"),
        re.compile(
            r"assistantfinal(?: json(?=[\[{]))?|assistant(?=(?:commentary|analysis)? to=)"
            rf"|assistantcommentary{_HOLDS_CALL}"
        ),
    ),
)
# Harmony's channel runs into the first word of its text. Unlike `analysisResult`, these are no function's name.
_UNENDED_ANALYSIS = re.compile(r"\s*analysis(?:We|I|The|Let|Need|User|Okay)[ ',:]")
_ANSWER_START = re.compile(r"(?:async )?def \w|```|####|# The |<answer>|<source>|<tool_call>|<\||Function_names")
_START_TOKENS = re.compile(
    r"(?:\s*(?:<\|(?:START_RESPONSE|START_TEXT|begin_of_solution|message_model|assistant)\|>|<\|(?:im_)?start\|>assistant"
    rf"|<\|open\|> ?response ?<\|sep\|>|<response>|<bos>|<s>|<｜begin▁of▁sentence｜>|<\|begin_of_text\|>))+"
    rf"|(?:assistant)?final(?={_ANSWER_START.pattern})"
)
_END_TOKEN = re.compile(
    r"(?:<\|close\|> ?\w+ ?<\|sep\|>|<[|｜][\w▁:]+[|｜]>|<(?:seed:)?eos>|<pad>|</s>|<end_of_turn>|<turn\|>|</response>"
    r"|\[EOS\]|\[\|endofturn\|\]|\[e~\[)\Z"
)
_TURN_START = re.compile(r"<\|(?:im_start|start_header_id)\|>|<start_of_turn>")
_LONGEST_TOKEN = 40  # characters
_CLOSED_STRING = re.compile(r""""[^"]*"|`[^`]*`|(?<![a-zA-Z]{2})(?<![A-Z])'[^']*'""")
_OPEN_STRING = re.compile(r"""["`]|(?<!\w)[rfb]{0,2}'""")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)]) ")
_MID_SENTENCE = re.compile(r"[\w,:] \Z|\(\Z")
_SENTENCE_GOES_ON = re.compile(r"[.,;)](?:\s|\Z)| [a-z]+ [a-z<]")
_LONGEST_LINE = 2000  # characters before a tag that are searched for quotes
_MOST_TAGS = 50


def without_fences(text: str) -> str:
    return FENCE.sub("", text).strip()


def opens_thought(prompt: str) -> bool:
    """Return whether a chat template ended by opening the reasoning block for the model."""
    end = prompt[-_LONGEST_TOKEN:].rstrip()
    return any(tag.end() == len(end) for tag in _OPEN.finditer(end))


def final_text(reply: str) -> str:
    """Return the text after any reasoning, with LF line ends. It is empty if the reasoning never ended."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        return ""
    text = reply.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    text = text.encode(errors="replace").decode()  # lone surrogates
    return _without_special_tokens(_without_reasoning(text)).strip("\n")


def reasoning_of(reply: str) -> str:
    """Return what stands before a reply's final text, where that is reasoning."""
    if len(reply) > MAX_REPLY_CHARACTERS:
        return ""
    rest = _without_reasoning(reply)
    return reply.removesuffix(rest) if reply.endswith(rest) else ""


def _without_reasoning(text: str) -> str:
    for start_mark, end_mark in _WORDED_MARKS:
        if start_mark.match(text) and (end := end_mark.search(text)):
            return text[end.end() :]
    if _UNENDED_ANALYSIS.match(text):
        return ""
    lower_case = text.lower()
    if not any(sign in lower_case for sign in _MARK_SIGNS):
        return text
    said = ""  # what stands before a block of reasoning
    for _ in range(_MOST_TAGS):
        opening = _first_real_tag(_OPEN, text)
        closing = _first_real_tag(_CLOSE, text)
        if opening and (closing is None or opening.start() < closing.start()):
            before = text[: opening.start()]
            if re.search(r"\bdef \w|^#", before, re.MULTILINE):
                break  # The answer has begun, so the tag is part of copied text.
            if before.strip() and not _START_TOKENS.fullmatch(before.rstrip()):
                said += before
            closing = closing or _CLOSE.search(text, opening.end())
            if closing is None:
                return said
        if closing is None:
            break
        text = text[closing.end() :]
        if closing["commentary"]:
            break
    return said + text


def _without_special_tokens(text: str) -> str:
    if tokens := _START_TOKENS.match(text):
        text = text[tokens.end() :]
    end = _end_of_turn(text)
    while True:
        while end and text[end - 1].isspace():
            end -= 1
        token = _END_TOKEN.search(text, max(0, end - _LONGEST_TOKEN), end)
        if token is None:
            return text[:end]
        end = token.start()


def _end_of_turn(text: str) -> int:
    """A model that was not stopped ends its turn and starts another. A copied chat template starts with a turn."""
    start = _TURN_START.search(text)
    before = text[: start.start()].rstrip() if start else ""
    if _END_TOKEN.search(before[-_LONGEST_TOKEN:]) and before.count('"""') % 2 == 0:
        return len(text) if _is_in_string(before.rpartition("\n")[2][-_LONGEST_LINE:]) else len(before)
    return len(text)


def _is_in_string(line_start: str) -> bool:
    return _OPEN_STRING.search(_CLOSED_STRING.sub("", line_start.replace('\\"', ""))) is not None


def _first_real_tag(tags: re.Pattern[str], text: str) -> re.Match[str] | None:
    """Return the first tag that is neither a word of a sentence nor copied code, which holds tags in its strings."""
    position = fences = 0
    for tag in itertools.islice(tags.finditer(text), _MOST_TAGS):
        fences += len(FENCE.findall(text, position, tag.start()))
        position = tag.start()
        before = text[text.rfind("\n", 0, position) + 1 : position][-_LONGEST_LINE:]
        after = text[tag.end() : tag.end() + _LONGEST_TOKEN]
        in_string = _is_in_string(before)
        if tags is _CLOSE and _surely_ends_reasoning(before, after, in_string):
            return tag
        is_indented = before.startswith((" ", "\t")) and bool(before.strip())
        in_prose = _LIST_ITEM.match(before) is not None and not re.match(" [a-z]", after)
        is_word = position > 0 and _is_word(before, after)
        if not (is_word or in_string or (is_indented and not in_prose) or fences % 2):
            return tag
    return None


def _is_word(before: str, after: str) -> bool:
    """Return whether a tag stands between spaces, in a sentence that began before it or goes on after it."""
    if before[-1:] not in ("", " ", "(") or after[:1] not in ("", " ", "\n", ".", ",", ";", ")"):
        return False
    return bool(_MID_SENTENCE.search(before[-2:]) or _SENTENCE_GOES_ON.match(after))


def _surely_ends_reasoning(before: str, after: str, in_string: bool) -> bool:
    """Reasoning may stop inside a fence or on an indented line. What follows its tag then shows that it is real."""
    if not before:
        return after.startswith("\n\n")
    if _OPEN.search(before):
        return False
    if in_string or "#" in before:
        return after.startswith(("def ", "####", "```"))
    return _ANSWER_START.match(after.lstrip("\n")) is not None


_LONGEST_PERIOD = 20  # characters of a token that is repeated
_MIN_REPEATS = 12
_TOKEN = re.compile(r"<\|\w+\|>|\w+|\S")


def has_byte_marks(text: str) -> bool:
    """Return whether a byte-level tokenizer's marks stand for the white space. Code about tokenizers has both."""
    return text.count("Ġ") + text.count("Ċ") > text.count(" ") + text.count("\n")


def is_repeated(text: str) -> bool:
    """Return whether the second half of a text is one character or token, over and over."""
    half = text[len(text) // 2 :]
    for period in range(1, min(_LONGEST_PERIOD, len(half) // _MIN_REPEATS) + 1):
        if half[0] == half[period] and half.startswith(half[period:]):
            return len(set(_TOKEN.findall(half[-4 * period :])[1:-1])) <= 1
    return False


def holds_no_answer(text: str, reasoning: str) -> bool:
    """Return whether a reply is empty apart from any reasoning, and neither repeated output nor too large to read."""
    if is_repeated(text or reasoning) or len(text) > MAX_REPLY_CHARACTERS:
        return False
    return not final_text(text).strip()
