"""Puts a cache breakpoint after the text that requests share, for APIs that need one. The model reads the same."""

import re
from typing import Any, Literal
from urllib.parse import urlsplit

from lm_eval_longcode.core.exchange import Request
from lm_eval_longcode.core.hashing import text_hash

_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")

Api = Literal["openai", "azure", "anthropic", "litellm"]  # the first stands for all servers in its style
# `openai-key` is for the models before GPT-5.6, which cache every prefix and take only a key for routing.
Style = Literal["anthropic", "openai", "openai-key"]
CACHE_FIELDS = ("cache_control", "prompt_cache_breakpoint", "prompt_cache_options", "prompt_cache_key")
_BREAKPOINTS = {
    "anthropic": {"cache_control": {"type": "ephemeral"}},
    "openai": {"prompt_cache_breakpoint": {"mode": "explicit"}},
}


def is_openai_host(url: str) -> bool:
    """Return whether the address is OpenAI's own, or Azure's."""
    return (urlsplit(url).hostname or "").endswith(_OPENAI_HOSTS)


def gpt_version(model: str) -> tuple[int, int] | None:
    version = re.search(r"gpt-(\d)(?:\.(\d+))?(?!\d)", model.lower())
    return (int(version[1]), int(version[2] or 0)) if version else None


def is_new_gpt(model: str) -> bool:
    return (gpt_version(model) or (0, 0)) >= (5, 6)


def style_for(option: str, model: str, url: str, api: Api = "openai") -> Style | None:
    """Choose a style. Strict servers refuse breakpoints, and vLLM would join a message's parts with a newline."""
    if option == "off":
        return None
    # Gateways put the provider before a model's name. Nobody else can serve Claude or GPT-5.6 under such a name.
    is_litellm = api == "litellm"
    is_gateway = is_litellm or "/" in model
    takes_cache_control = option == "on" or is_litellm or model.startswith("anthropic/")
    if api == "anthropic" or ("claude" in model.lower() and takes_cache_control):
        return "anthropic"
    is_openai = is_openai_host(url) or (is_litellm and not url and model.startswith(("openai/", "gpt-")))
    if is_new_gpt(model) and (is_openai or is_gateway or api == "azure" or option == "on"):
        return "openai"
    if is_openai or api == "azure":
        return "openai-key"
    if option == "on":
        return "openai" if gpt_version(model) is None else "openai-key"
    return None


def _breakpoints(request: Request, is_shared: bool) -> dict[int, int]:
    """Return the messages that end a prefix which another request uses, each with its characters after that end.

    They are counted from the last, since Anthropic's system message is not among the others.
    """
    if not request.continues:
        return {-1: request.unshared} if is_shared else {}
    roles = [message["role"] for message in reversed(request.messages)]
    return {-roles.index("assistant") - 2: 0, -1: 0} if "assistant" in roles else {-1: 0}


def add_breakpoints(payload: dict[str, Any], style: Style, request: Request, is_shared: bool) -> dict[str, Any]:
    """Return the payload with its breakpoints. A field that the user gave stays as it is."""
    points = _breakpoints(request, is_shared)
    added: dict[str, Any] = {}
    if style != "anthropic" and points:
        added["prompt_cache_key"] = f"longcode-{text_hash(request.prefix or str(request.messages))}"
    if style == "openai":
        # Without this, every prompt is written to the cache whole, at a higher price, and never read.
        added["prompt_cache_options"] = {"mode": "explicit"}
    messages = list(payload["messages"])
    if style in _BREAKPOINTS:
        fields = _BREAKPOINTS[style]
        if style == "anthropic" and request.options.prompt_cache_ttl == "1h":
            fields = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
        for place, unshared in points.items():
            messages[place] = _split_message(messages[place], unshared, fields)
    return added | payload | {"messages": messages}


def _split_message(message: dict[str, Any], unshared: int, fields: dict[str, Any]) -> dict[str, Any]:
    content = message["content"]
    text = content if isinstance(content, str) else "".join(part["text"] for part in content)
    shared, rest = text[: len(text) - unshared], text[len(text) - unshared :]
    if not shared.strip():  # Anthropic refuses a part that is only white space.
        return message
    if not rest.strip():
        return message | {"content": [{"type": "text", "text": text, **fields}]}
    return message | {"content": [{"type": "text", "text": shared, **fields}, {"type": "text", "text": rest}]}
