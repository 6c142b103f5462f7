"""Turns a request's messages into the text and tokens that the model reads."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from jinja2 import TemplateError

from lm_eval_longcode.core.exchange import Message, Request
from lm_eval_longcode.core.tokens import Encode, PrefixEncoder
from lm_eval_longcode.errors import LongcodeError

PROMPT_END = 200  # characters that show whether a template opened the reasoning
FORMAT_IN_CODE = "the tokenizer's code"
PROBE: list[Message] = [{"role": "user", "content": "Hello"}]
INDENTED_CODE = "def f(n):\n    if n:\n        return n + 1"


class Prompt(NamedTuple):
    text: str  # only its end, where the chat format gives tokens
    ids: list[int]


class Prompter:
    """For a backend that makes no prompt of its own: the server applies the template."""

    template: Any = "the server's"
    enable_thinking: bool | None = None

    def check_format(self) -> None:
        """Stop the run if the model has a chat format that we cannot apply."""

    def whitespace_fault(self) -> str | None:
        """Return what to tell the user if the tokenizer loses the white space of code."""
        return None


def template_arguments(lm: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the user passes to the chat template. `enable_thinking` is there only if it was set."""
    arguments = dict(getattr(lm, "chat_template_args", None) or {})
    # The harness's classes for vLLM and for APIs discard these.
    discarded = (given.get("enable_thinking"), (given.get("chat_template_args") or {}).get("enable_thinking"))
    for setting in (getattr(lm, "enable_thinking", None), arguments.pop("enable_thinking", None), *discarded):
        if setting is not None:
            return arguments | {"enable_thinking": setting}
    return arguments


def plain_text(messages: list[Message]) -> str:
    return "\n".join((message["content"] or "").removesuffix("\n") + "\n" for message in messages)


def own_text(request: Request) -> str:
    """Return the end of the last message, which no other request shares."""
    return (request.messages[-1]["content"] or "")[-request.unshared :].strip() if request.unshared else ""


def refuse_format(reason: str) -> LongcodeError:
    return LongcodeError(
        f"This model has a chat format but no `chat_template`, and {reason}. Serve it with `vllm serve` and use "
        "local-chat-completions. For a base model, set the option chat_template=off."
    )


class LocalPrompter(Prompter):
    """Applies the chat format with a tokenizer in this process."""

    def __init__(
        self,
        tokenizer: Any,
        encode: Encode,
        *,
        arguments: Mapping[str, Any],
        takes_tokens: bool,
        template: Any = None,
        apply: Callable[[list[Message]], str] | None = None,
    ) -> None:
        self._tokenizer, self._arguments, self._takes_tokens = tokenizer, dict(arguments), takes_tokens
        self._jinja = template or getattr(tokenizer, "chat_template", None)
        self._explicit = {"chat_template": template} if template else {}
        self._apply = apply or self._apply_template
        self._prefixes = PrefixEncoder(encode, keep=2)
        self.enable_thinking = arguments.get("enable_thinking")

    @functools.cached_property
    def template(self) -> Any:
        if self._jinja:
            return self._jinja
        # Mistral's and DeepSeek's tokenizers build a chat in code. Those of `transformers` need a template.
        method = getattr(self._tokenizer, "apply_chat_template", None)
        if method is None or getattr(method, "__qualname__", "").startswith("PreTrainedTokenizerBase."):
            return None
        try:
            self._format_in_code(PROBE)
        except Exception as error:  # whatever a tokenizer's own code raises
            if "chat_template" in str(error) or "chat template" in str(error):
                return None
        return FORMAT_IN_CODE

    def check_format(self) -> None:
        if self.template != FORMAT_IN_CODE:
            return
        if not self._takes_tokens:
            raise refuse_format("this backend takes text, in which the format's control tokens would be lost")
        try:
            self._format_in_code(PROBE)
        except Exception as error:
            raise refuse_format(f"applying it fails ({error})") from error

    def whitespace_fault(self) -> str | None:
        if not (hasattr(self._tokenizer, "encode") and hasattr(self._tokenizer, "decode")):
            return None
        plain = {"skip_special_tokens": True} if hasattr(self._tokenizer, "all_special_ids") else {}  # not tiktoken
        decoded = self._tokenizer.decode(self._tokenizer.encode(INDENTED_CODE), **plain)
        if INDENTED_CODE in decoded:
            return None
        return (
            f"The tokenizer loses the white space of code: {INDENTED_CODE!r} comes back as {decoded!r}. Try another "
            "version of `transformers`, or name a sound tokenizer with `tokenizer` in --model_args."
        )

    def text(self, request: Request) -> str:
        messages = request.messages
        if not (request.templated and self.template):
            return plain_text(messages)
        if messages[0]["role"] != "system":
            return self._apply(messages)
        system, user, *rest = messages
        try:
            text = self._apply(messages)
        except TemplateError:
            text = ""
        # A template may refuse a system message or leave it out, and the harness then drops it.
        if text and (system["content"] or "").strip() in text:
            return text
        return self._apply([{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest])

    def prompt(self, request: Request) -> Prompt:
        if request.templated and self.template == FORMAT_IN_CODE:
            ids = self._format_in_code(request.messages)
            return Prompt(self._tokenizer.decode(ids[-8:]), ids)
        text = self.text(request)
        question = own_text(request)
        shared = max(0, text.rfind(question)) if question else 0
        return Prompt(text, self._prefixes(text, shared))

    def _apply_template(self, messages: list[Message]) -> str:
        arguments = self._explicit | self._arguments
        return str(
            self._tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **arguments)
        )

    def _format_in_code(self, messages: list[Message]) -> list[int]:
        made = self._tokenizer.apply_chat_template(
            messages, tokenize=True, add_generation_prompt=True, **self._arguments
        )
        return [int(token) for token in (made["input_ids"] if isinstance(made, Mapping) else made)]
