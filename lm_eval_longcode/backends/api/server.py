"""What the backends that call a server share: the window, the payload, and the fields that the server refuses."""

from __future__ import annotations

import abc
import copy
import functools
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lm_eval_longcode.backends.api import fields
from lm_eval_longcode.backends.api.dispatch import dispatch
from lm_eval_longcode.backends.api.responses import BUDGET_FIELDS, ModelCard, Sent, read_model_card
from lm_eval_longcode.backends.api.transport import Attempt, Client, HttpClient, Transport, failure_of
from lm_eval_longcode.backends.base import Backend
from lm_eval_longcode.backends.prompts import PROBE
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.core.tokens import CHARACTERS_PER_TOKEN
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.harness import compat
from lm_eval_longcode.harness.hooks import given_arguments
from lm_eval_longcode.runner.bill import SpendingCap
from lm_eval_longcode.runner.decoding import draw_seed, temperature_of
from lm_eval_longcode.runner.prompt_cache import CACHE_FIELDS
from lm_eval_longcode.runner.scheduling import WaveSize

_BREAKPOINT_FIELDS = (*CACHE_FIELDS, "content")  # Breakpoints make a list of a message's content.
BREAKPOINTS = "prompt cache marks"  # the name under which results and cached replies list all their fields
DEFAULT_TIMEOUT = 7200  # seconds; the harness's 300 would lose the slowest samples, which are the hardest
UNNAMED_REFUSALS = 3  # of requests that then succeed without their breakpoints, before those are given up


class ApiPrompt(NamedTuple):
    value: Any  # what is sent: messages, text or tokens
    end: str = ""  # the text that the model will go on from, if we know it
    tokens: int | None = None


class ApiBackend(Backend):
    streams_by_default = True
    stream_fields: Mapping[str, Any] = {"stream": True, "stream_options": {"include_usage": True}}

    def __init__(self, lm: Any) -> None:
        self.is_azure = compat.is_azure(lm)
        if self.is_azure:
            lm = compat.with_azure_arguments(lm, given_arguments(lm))
        super().__init__(lm)
        is_default = compat.has_default_timeout(lm) and "timeout" not in given_arguments(lm)
        self.timeout = DEFAULT_TIMEOUT if is_default else lm.timeout
        self._concurrency = compat.api_concurrency(lm)
        self._given_window = compat.api_max_length(lm)
        self.transport = self._make_transport(self._make_client())
        # Enough to keep every slot busy, and few enough episodes that each one's turn comes before its cache expires.
        scale, usual = min(max(1, self._concurrency // 8), 6), WaveSize()
        self.wave_size = WaveSize(usual.tokens * scale, usual.requests * scale, max(8, 4 * self._concurrency))
        self._refused: fields.Refused = {}
        self._accepted: set[str] = set()
        self._warm_groups: set[str] = set()
        self._reports_cache = False
        self._unnamed_refusals = 0
        self._cap = SpendingCap()

    @abc.abstractmethod
    def _prompt(self, request: Request, stopped: threading.Event) -> ApiPrompt | Reply:
        """Return what to send, or the failure that keeps it from being made."""

    def _with_breakpoints(self, payload: dict[str, Any], request: Request, is_shared: bool) -> dict[str, Any]:
        """Return the payload with the provider's cache breakpoints, or the same object if it takes none."""
        return payload

    def _make_client(self, url: str | None = None) -> Client:
        verify = self.lm.verify_certificate and (self.lm.ca_cert_path or True)
        return HttpClient(url or self.lm.base_url, self.lm.header, verify, self.timeout)

    def _make_transport(self, client: Client, **more: Any) -> Transport:
        limits = {"max_tries": self.lm.max_retries, "concurrency": self._concurrency}
        return Transport(client, model=self.lm.model, warn=self.warn, **limits, **more)

    @functools.cached_property
    def _card(self) -> ModelCard:
        client = self.transport.client
        url, found = re.subn(r"/(chat/)?completions/?(?=\?|$)", "/models", self.lm.base_url or "")
        if found and isinstance(client, HttpClient):
            return read_model_card(client.get_json(url), self.lm.model)
        return ModelCard()

    @functools.cached_property
    def window(self) -> int | None:
        return min(filter(None, (self._given_window, self._card.window)), default=None)

    @property
    def known_window(self) -> int | None:
        # A run that is answered from the cache alone needs no server.
        return self.window if "window" in vars(self) else self._given_window

    @property
    def trained_window(self) -> int | None:
        return self._card.trained_window if "_card" in vars(self) else None

    def _model_identity(self) -> dict[str, Any]:
        return {"model": self.lm.model, "url": self.transport.client.url, "seed": compat.api_seed(self.lm)}

    def _payload(self, prompt: Any, request: Request, refused: Mapping[str, str | None]) -> dict[str, Any]:
        decoding = request.decoding
        given = {key: copy.deepcopy(value) for key, value in decoding.items() if value is not None}
        if given.pop("stream", given_arguments(self.lm).get("stream", self.streams_by_default)):
            given = {**self.stream_fields, **given}
        payload = compat.api_payload(self.lm, prompt, {"until": []} | given | {"max_gen_toks": request.max_tokens})
        if "temperature" in decoding or "do_sample" in decoding:  # This wins over one that the harness forces.
            payload["temperature"] = temperature_of(decoding)
        left_out = {key for key, value in decoding.items() if value is None}
        if left_out & set(BUDGET_FIELDS):
            left_out.update(BUDGET_FIELDS)
        # The harness sends an empty list of stops, or [None], which strict servers refuse.
        left_out.update(key for key in ("stop", "stop_sequences") if not any(payload.get(key) or ()))
        payload = fields.adapt({key: value for key, value in payload.items() if key not in left_out}, dict(refused))
        if "seed" in payload and payload.get("temperature") != 0:
            payload["seed"] = draw_seed(payload["seed"], self.run_seed, request.draw)
        if request.tools:
            payload["tools"] = request.tools
        return payload

    def body(self, request: Request, is_shared: bool) -> dict[str, Any]:
        """Return what a chat request is sent as, if the server refuses no field."""
        return self._with_breakpoints(self._payload(request.messages, request, {}), request, is_shared)

    def sent_settings(self, decoding: Mapping[str, Any], refused: Mapping[str, str | None]) -> dict[str, Any]:
        payload = self._payload(PROBE, Request(PROBE, 1, decoding), refused)
        not_settings = (*fields.PROMPT_FIELDS, *fields.STREAM_FIELDS, *BUDGET_FIELDS)
        return {key: value for key, value in payload.items() if key not in not_settings}

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        may_be_penalised = any(not r.targets and "repetition_penalty" not in r.decoding for r in requests)
        if self._card.owner == "vllm" and may_be_penalised:
            self.warn(
                "`vllm serve` applies the repetition_penalty of the model's generation_config.json, which penalises "
                "copying from the prompt. Start it with --generation-config vllm, or add --gen_kwargs "
                "repetition_penalty=1.0."
            )
        questions = Counter(request.group for request in requests if request.group)
        shared = {group for group, number in questions.items() if number > 1} | self._warm_groups
        stopped = threading.Event()

        def prepare(request: Request) -> Callable[[], Reply]:
            prompt = self._prompt(request, stopped)
            if isinstance(prompt, Reply):
                return lambda: prompt
            if prompt.tokens is not None and not self.fits(request, prompt.tokens):
                return functools.partial(too_long, request, prompt.tokens, self.window)
            return functools.partial(self._send, request, prompt, request.group in shared, stopped)

        warm = set(self._warm_groups)
        replies = dispatch(
            requests, prepare, self._concurrency, warm=warm, allows=self._cap.allows, on_stop=stopped.set
        )
        for index, reply in replies:
            self._cap.add(requests[index], reply)
            self._reports_cache |= bool(reply.usage.get("cached_tokens"))
            group = requests[index].group
            if group in shared and group and not reply.failure:
                self._warm_groups.add(group)
            yield index, reply

    def _send(self, request: Request, prompt: ApiPrompt, is_shared: bool, stopped: threading.Event) -> Reply:
        """Post the request, and again without each field that the server refuses."""
        refused = dict(self._refused)
        refusals = []
        while True:
            plain = self._payload(prompt.value, request, refused)
            payload = plain if BREAKPOINTS in refused else self._with_breakpoints(plain, request, is_shared)
            names = fields.optional_fields(plain) + (list(_BREAKPOINT_FIELDS) if payload is not plain else [])
            # A field that the server has accepted, or that stands in for another, is not the cause of a refusal.
            doubtful = [name for name in names if name not in self._accepted and name not in refused.values()]
            sent = Sent(request.characters // CHARACTERS_PER_TOKEN, request.max_tokens, doubtful)
            outcome = self.transport.post(payload, sent, stopped)
            field = self._field_to_drop(outcome, request, doubtful)
            if field is None:
                break
            refusals.append(outcome.verdict.action)
            refused[field] = fields.replacement(field)
        verdict = outcome.verdict
        # If leaving fields out did not help, they were not the cause.
        if refusals and verdict.action in ("accept", "too_long", "filtered"):
            if "error" in refusals:  # That refusal named nothing, so its cause may have passed.
                self._unnamed_refusals += 1
                if self._unnamed_refusals < UNNAMED_REFUSALS or self._accepted.issuperset(CACHE_FIELDS):
                    del refused[BREAKPOINTS]
            self._refused |= refused
            for field, sent_instead in refused.items():
                self.warn(fields.describe("cache breakpoints" if field == BREAKPOINTS else field, sent_instead))
        if verdict.action != "accept":
            return failure_of(outcome)
        self._accepted.update(names)
        reply = replace(verdict.reply, sent_tokens=prompt.tokens, refused=refused)
        return self.separate_reasoning(reply, prompt.end)

    def _field_to_drop(self, outcome: Attempt, request: Request, doubtful: Sequence[str]) -> str | None:
        action, field = outcome.verdict.action, outcome.verdict.field
        if action == "refused_field" and field not in request.decoding:
            return BREAKPOINTS if field in _BREAKPOINT_FIELDS else field
        if action == "refused_field":
            if field == "seed" or (field == "temperature" and temperature_of(request.decoding) == 0):
                return field
            raise LongcodeError(
                f"{self.transport.client.url} refuses your setting `{field}`. {outcome.detail} Change it, or leave "
                f"it out with --gen_kwargs {field}=None."
            )
        # A server may refuse breakpoints without naming them.
        is_refusal = action == "error" and outcome.detail.startswith(("HTTP 400", "HTTP 422"))
        return BREAKPOINTS if is_refusal and set(CACHE_FIELDS) <= set(doubtful) else None
