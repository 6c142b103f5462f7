"""What the backends that call a server share: the payload, the fields that it refuses, and the way of a request."""

import abc
import copy
import dataclasses
import functools
import re
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.backends.api import trials
from lm_eval_longcode.backends.api.dispatch import dispatch
from lm_eval_longcode.backends.api.prompt_cache import CACHE_FIELDS
from lm_eval_longcode.backends.api.responses import REPLAYED_FIELDS, Verdict, check_prompt, sort_reply, sort_response
from lm_eval_longcode.backends.api.transport import Client, HttpClient, Transport
from lm_eval_longcode.backends.base import Backend, WaveSize
from lm_eval_longcode.backends.prompts import PROBE
from lm_eval_longcode.backends.replicas import Replicas
from lm_eval_longcode.core.bill import SpendingCap, cost_of
from lm_eval_longcode.core.decoding import draw_seed, temperature_of
from lm_eval_longcode.core.exchange import Reply, Request, too_long
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.settings import BackendFacts

HARNESS_MAX_LENGTH, HARNESS_TIMEOUT = 2048, 300  # its defaults
DEFAULT_TIMEOUT = 7200  # seconds; the harness's would lose the slowest samples, which are the hardest
BUDGET_FIELDS = ("max_tokens", "max_completion_tokens")  # Each stands in for the other, and neither is left out.
PROMPT_FIELDS = ("model", "messages", "prompt", "system", "tools")
STREAM_FIELDS = ("stream", "stream_options")
BREAKPOINTS = "prompt cache marks"  # the name under which results and cached replies list all their fields
# These engines would apply the penalties in a model's files to a greedy request, and so keep it from copying code.
_NO_PENALTIES = {"repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_GREEDY_FIELDS = {"vllm": _NO_PENALTIES, "sglang": _NO_PENALTIES, "llamacpp": {"repeat_penalty": 1.0}}
_UNKNOWN_FIELD = re.compile(r"not (supported|permitted|allowed)|unsupported|unknown|unrecogni|unexpected|\Wstop['\"`]")

Refused = Mapping[str, "str | None"]  # each field, and the name that is sent in its place


@dataclass
class Call:
    """A request on its way to the server."""

    request: Request
    prompt: Any  # what is sent: messages, text or tokens
    stopped: threading.Event
    end: str = ""  # the text that the model will go on from, if we know it
    tokens: int | None = None
    is_shared: bool = False  # other requests begin with its context
    rank: int | None = None  # of its replica
    trial_costs: list[float] = dataclasses.field(default_factory=list)  # of the trials that judge its reply


class ApiBackend(Backend):
    """It reads `_concurrent`, `_seed`, `_eos_string` and `_create_payload` of the harness's `TemplateAPI`."""

    streams_by_default = True
    stream_fields: Mapping[str, Any] = {"stream": True, "stream_options": {"include_usage": True}}
    top_logprobs_fields: Mapping[str, Any]
    is_hosted = False  # by the model's maker, who refuses what does not fit and never shows raw reasoning

    def __init__(self, lm: Any, arguments: Mapping[str, Any], seed: int) -> None:
        super().__init__(lm, arguments, seed)
        is_default = lm.timeout == HARNESS_TIMEOUT and "timeout" not in self.arguments
        self.timeout = DEFAULT_TIMEOUT if is_default else lm.timeout
        self._concurrency = max(1, lm._concurrent)
        # The harness keeps `max_length` less one.
        self._given_window = None if lm.max_length + 1 == HARNESS_MAX_LENGTH else int(lm.max_length + 1)
        self.transport = self._connect(lm.base_url)
        # Enough to keep every slot busy, and few enough episodes that each one's turn comes before its cache expires.
        scale, usual = min(max(1, self._concurrency // 8), 6), WaveSize()
        self.wave_size = WaveSize(usual.tokens * scale, usual.requests * scale, max(8, 4 * self._concurrency))
        self._refused: dict[str, str | None] = {}
        self._accepted: set[str] = set()
        self._warm_groups: set[str] = set()
        self._replicas: Replicas | None = None
        self._cap, self._cut_finder = SpendingCap(), trials.CutFinder()
        self._reserved: list[Request] = []  # those in flight when the last one went

    @abc.abstractmethod
    def _prepare(self, request: Request, stopped: threading.Event) -> Call | Reply:
        """Return what to send, or the failure that keeps it from being made."""

    def _with_breakpoints(self, payload: dict[str, Any], call: Call) -> dict[str, Any]:
        return payload

    def _client(self, url: str) -> Client:
        return HttpClient(
            url, self.lm.header, self.lm.verify_certificate and (self.lm.ca_cert_path or True), self.timeout
        )

    def _connect(self, url: str) -> Transport:
        return Transport(self._client(url), self.lm.model, self.lm.max_retries, self._concurrency, self.warn)

    @functools.cached_property
    def _card(self) -> trials.Card:
        return trials.read_card(self.transport.client.get, self.lm.base_url or "", self.lm.model)

    @functools.cached_property
    def window(self) -> int | None:
        return min(filter(None, (self._given_window, self._card.window)), default=None)

    @functools.cached_property
    def trained_window(self) -> int | None:  # type: ignore[override]
        return self._card.trained_window

    def _model_identity(self) -> dict[str, Any]:
        return {"model": self.lm.model, "url": self.transport.client.url, "seed": int(self.lm._seed)}

    def keyed_decoding(self, decoding: Mapping[str, Any]) -> Mapping[str, Any]:
        return super().keyed_decoding({name: value for name, value in decoding.items() if name not in STREAM_FIELDS})

    @functools.cached_property
    def model_fingerprint(self) -> str | None:
        return text_hash(self._card.weights) if self._card.weights else None

    def _fingerprint(self, request: Request) -> dict[str, Any] | None:
        """Return what tells this model from the next one under its name and address. A provider's model has none."""
        return self._first_token if self._card.engine else None

    @functools.cached_property
    def _first_token(self) -> dict[str, Any]:
        """No cache may serve the trial: on llama.cpp, how much of it was cached moves the result by up to 0.5 nats."""
        uncached = {"cache_prompt": False} if self._card.engine == "llamacpp" else {"cache_salt": uuid.uuid4().hex}
        settings = {"stream": False, **uncached, **self.top_logprobs_fields}
        request = Request([{"role": "user", "content": f"{trials.TRIAL} Write any word."}], 1, settings)
        call = self._prepare(request, threading.Event())
        if isinstance(call, Reply):
            raise LongcodeError(f"{self.transport.address} cannot tokenize a prompt. {call.detail}")
        verdict = self._post(call, self._payload(call.prompt, request, {}))
        return {"weights": self._card.weights, "logprobs": trials.likeliest_first_tokens(verdict.body)}

    def recheck(self, request: Request, saved: Reply) -> Reply | None:
        """Return a cached reply as today's rules read it. None if it is a fault, or may be another model's."""
        if refusal := re.fullmatch(r"HTTP (\d+): (.*)", saved.detail):
            today = sort_response(max(400, int(refusal[1])), refusal[2], request.max_tokens)
            return saved if today.kind == "too_long" else None
        if saved.failure:  # Earlier releases took some honest counts for cuts.
            return saved if saved.truncation_check or not saved.detail.startswith("The server cut") else None
        noise = trials.ECHO_NOISE if request.targets else trials.FIRST_TOKEN_NOISE
        if saved.fingerprint and not trials.is_same_model(saved.fingerprint, self._fingerprint(request), noise):
            return None
        if not saved.fingerprint and (request.targets or self._penalties(request.decoding)):
            return None  # An earlier release saved it, for any checkpoint, and under the model's own penalties.
        if request.targets:
            return saved
        reply = sort_reply(saved, request.max_tokens).reply
        return None if reply.failure else check_prompt(request, reply, self.window)

    def _penalties(self, decoding: Mapping[str, Any]) -> dict[str, float]:
        """Return the fields that make a greedy request greedy on this server."""
        fields = _GREEDY_FIELDS.get(self._card.engine, {}) if temperature_of(decoding) == 0 else {}
        return {name: value for name, value in fields.items() if name not in decoding}

    def _payload(self, prompt: Any, request: Request, refused: Refused) -> dict[str, Any]:
        lm, decoding = self.lm, request.decoding
        given = {key: copy.deepcopy(value) for key, value in decoding.items() if value is not None}
        if given.pop("stream", self.arguments.get("stream", self.streams_by_default)) and "stream" not in refused:
            given = {**self.stream_fields, **given}
        eos = lm.eos_string if lm.tokenizer is not None else lm._eos_string  # The property warns without a tokenizer.
        settings: dict[str, Any] = {"until": []} | given | {"max_gen_toks": request.max_tokens}
        payload = lm._create_payload(prompt, generate=True, gen_kwargs=settings, seed=lm._seed, eos=eos)
        payload = self._completed(payload | {"temperature": temperature_of(decoding)}, request)
        left_out = {key for key, value in decoding.items() if value is None}
        if left_out & set(BUDGET_FIELDS):
            left_out.update(BUDGET_FIELDS)
        # The harness sends an empty list of stops, or [None], which strict servers refuse.
        left_out.update(key for key in ("stop", "stop_sequences") if not any(payload.get(key) or ()))
        names = {key: None if key in left_out else refused.get(key, key) for key in payload}
        payload = {name: payload[key] for key, name in names.items() if name}
        if "seed" in payload and payload.get("temperature") != 0:
            payload["seed"] = draw_seed(payload["seed"], self.run_seed, request.draw)
        if refused.keys() & set(REPLAYED_FIELDS):
            payload["messages"] = [{key: turn[key] for key in turn if key not in refused} for turn in prompt]
        return payload

    def _completed(self, payload: dict[str, Any], request: Request) -> dict[str, Any]:
        """Return the harness's payload with what else this kind of API is sent."""
        return payload

    def sent_settings(self, decoding: Mapping[str, Any], refused: Refused) -> dict[str, Any]:
        payload = self._payload(PROBE, Request(PROBE, 1, decoding), refused)
        not_settings = (*PROMPT_FIELDS, *STREAM_FIELDS, *BUDGET_FIELDS)
        return {key: value for key, value in payload.items() if key not in not_settings}

    def facts(self, setup: Setup, refused: Refused) -> BackendFacts:
        return super().facts(replace(setup, decoding={**self._penalties(setup.decoding), **setup.decoding}), refused)

    def cache_advice(self) -> str:
        return (
            "The server's prefix cache may be off, too small for num_concurrent, spread over replicas (set the option "
            "`replicas`), or unreported (`vllm serve` needs --enable-prompt-tokens-details)."
        )

    def _generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        questions = Counter(request.group for request in requests if request.group)
        shared = {group for group, number in questions.items() if number > 1} | self._warm_groups
        count = self._card.replicas or max(request.options.replicas or 1 for request in requests)
        self._replicas = self._replicas or Replicas(count)
        ranks = self._replicas.deal(requests)
        rank_of = {id(request): rank for request, rank in zip(requests, ranks, strict=True) if count > 1}
        fingerprint, stopped = self._fingerprint(requests[0]), threading.Event()

        def prepare(request: Request) -> Callable[[], Reply]:
            call = self._prepare(request, stopped)
            if isinstance(call, Reply):
                return lambda: call
            if call.tokens is not None and not self.fits(request, call.tokens):
                return functools.partial(too_long, request, call.tokens, self.window)
            call.is_shared, call.rank = request.group in shared, rank_of.get(id(request))
            return lambda: replace(self._answer(call), fingerprint=fingerprint, cost=sum(call.trial_costs))

        def allows(request: Request, in_flight: Iterable[Request]) -> bool:
            self._reserved = [request, *in_flight]
            return self._cap.allows(request, self._reserved[1:])

        warm = set(self._warm_groups)
        for index, reply in dispatch(
            requests, prepare, self._concurrency, ranks=ranks, warm=warm, allows=allows, on_stop=stopped.set
        ):
            self._cap.add(requests[index], reply)
            if (group := requests[index].group) and group in shared and not reply.failure:
                self._warm_groups.add(group)
            yield index, reply

    def _answer(self, call: Call) -> Reply:
        request, reply = call.request, self._ask(call)
        if reply.failure:
            return reply
        should_fit = self.is_hosted or bool(self.window and self.fits(request, request.rough_tokens))
        reply = self._cut_finder.judge(request, reply, should_fit, functools.partial(self._ask_padded, call))
        return self.separate_reasoning(check_prompt(request, reply, self.window), call.end)

    def _ask_padded(self, call: Call, line: str) -> Reply:
        prompt = copy.deepcopy(call.prompt)
        if isinstance(prompt, str):
            prompt = line + prompt
        elif isinstance(prompt[0], int):
            prompt[:0] = line.encode()  # Any vocabulary has tokens with such low numbers.
        else:
            first = next(message for message in prompt if message["role"] == "user")
            first["content"] = line + first["content"]
        return self._try(replace(call, prompt=prompt, is_shared=False))

    def _try(self, call: Call) -> Reply:
        """Send a trial while the run's requests are in flight, if the cap has room for it at its highest cost."""
        if not self._cap.allows(call.request, self._reserved):
            return Reply(failure="error")
        self._cap.add(call.request, Reply(finish_reason="length"))
        reply = self._ask(call)
        call.trial_costs.append(cost_of(call.request, reply))
        return reply

    def _post(self, call: Call, payload: Mapping[str, Any]) -> Verdict:
        budget = call.request.max_tokens
        return self.transport.post(payload, call.request.rough_tokens + budget, budget, call.stopped, call.rank)

    def _ask(self, call: Call) -> Reply:
        """Post the request, and again without each field of ours that the server refuses."""
        request, refused, named = call.request, dict(self._refused), []
        decoding = {**self._penalties(request.decoding), **request.decoding}
        while True:
            plain = self._payload(call.prompt, replace(request, decoding=decoding), refused)
            payload = plain if BREAKPOINTS in refused else self._with_breakpoints(plain, call)
            names = [field for field in plain if field not in PROMPT_FIELDS]
            names += [field for field in REPLAYED_FIELDS if any(field in turn for turn in plain.get("messages", ()))]
            names += [] if payload == plain else [*CACHE_FIELDS, "content"]  # Breakpoints make a list of the content.
            verdict = self._post(call, payload)
            if verdict.kind != "error" or verdict.status not in (400, 422):
                break
            # A field that the server has accepted, or that stands in for another, is not the cause of a refusal.
            doubtful = [name for name in names if name not in self._accepted and name not in refused.values()]
            field = _named_field(verdict.reply.detail, doubtful)
            if field in request.decoding and field != "seed" and (field != "temperature" or payload[field] != 0):
                raise LongcodeError(
                    f"{self.transport.address} refuses your setting `{field}`. {verdict.reply.detail} Change it, or "
                    f"leave it out with --gen_kwargs {field}=None."
                )
            if field is None and "content" not in doubtful:
                break
            # Breakpoints that were not named are left out for this request alone, since the cause may pass.
            dropped = BREAKPOINTS if field in (None, "content", *CACHE_FIELDS) else str(field)
            refused[dropped] = next((name for name in BUDGET_FIELDS if field in BUDGET_FIELDS and name != field), None)
            named += [dropped] if field else []
        if not verdict.reply.failure or verdict.kind in ("too_long", "filtered"):  # Else they were not the cause.
            for field in named:
                self._refused[field] = refused[field]
                fix = f"sent as `{refused[field]}`" if refused[field] else "left out"
                effect = " Replies are sampled at the provider's default." if field == "temperature" else ""
                self.warn(f"The server refuses `{field}`, so it is {fix}.{effect}")
        if verdict.reply.failure:
            return verdict.reply
        self._accepted.update(names)
        return replace(verdict.reply, sent_tokens=call.tokens, refused=refused)


def _named_field(message: str, fields: Sequence[str]) -> str | None:
    """Return the first of the fields that a refusal names. A budget may be only too large, and `stop` only a word."""
    if not _UNKNOWN_FIELD.search(message.lower()):
        fields = [field for field in fields if field not in (*BUDGET_FIELDS, "stop")]
    return next((word for word in re.findall(r"\w+", message.lower()) if word in fields), None)
