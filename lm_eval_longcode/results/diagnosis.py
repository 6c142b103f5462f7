"""What befell a run. Each finding has a code, and one table words it for the terminal and the report."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from lm_eval_longcode.agent.episodes import LOOP_VERSION
from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.estimates import question_of, sorted_lengths
from lm_eval_longcode.results.settings import RunSettings
from lm_eval_longcode.scoring.grades import SCORER_VERSION
from lm_eval_longcode.scoring.replies import MAX_REPLY_CHARACTERS, has_byte_marks, holds_no_answer, is_repeated
from lm_eval_longcode.suites import KINDS, Suite, kinds_of

FEW = 10  # questions of a task, or contexts of a length
SYMPTOMS = ("oversized", "repeated", "byte_marks", "reasoning_cut_off", "reasoning_only")  # of a reply's text
_LEAST_SHARES = {"cut_off": 0.01, "unparsed": 0.1}  # of the replies; fewer are no finding
_WINDOW = (
    "Use a larger window (`max_model_len` for vllm, `max_length` for hf and local-completions, or the server's own "
    "setting), or a smaller `--gen_kwargs max_gen_toks`."
)
# For each code: what happened, which may be published, and what to do about it, which only the terminal shows.
WORDING = {
    "too_long": (
        "{share} samples{at} did not fit the window.",
        f"The shortest prompt that did not fit: {{detail}} {_WINDOW} The option `lengths` leaves long samples out.",
    ),
    "errors": (
        "{share} samples{at} ended in an error.",
        "A rerun with the same --use_cache, or `longcode prompts --missing-from RUN`, asks only for the samples that "
        "failed. The first error: {detail}",
    ),
    "filtered": ("The provider's content filter withheld the reply to {share} samples, which are errors.", ""),
    "server_cuts": (
        "The server cuts prompts without saying so, and no reply to a cut prompt is scored.",
        "Raise its context size (Ollama: num_ctx), and give that size as `max_length` in --model_args.",
    ),
    "unchecked": (
        "For {share} samples no count of tokens shows that the model read the whole prompt.",
        "Give the model's window as `max_length` in --model_args, or as --window to `longcode score`.",
    ),
    "unparsed": (
        "No answer could be read in {share} replies, which score 0.",
        "`longcode show {detail} --run RUN` prints a reply that could not be read.",
    ),
    "reasoning_cut_off": (
        "The reply budget ran out before {share} replies had finished reasoning, so they score 0.",
        "Give a budget, such as --gen_kwargs max_gen_toks=16384, or turn thinking down (`reasoning_effort` in "
        "--gen_kwargs, or enable_thinking=False in --model_args).",
    ),
    "reasoning_only": (
        "{share} replies held reasoning and no answer, and score 0.",
        "Check the server's reasoning parser.",
    ),
    "cut_off": (
        "The reply budget cut off {share} replies, which were scored as they stood.",
        "If the model was still answering, raise --gen_kwargs max_gen_toks.",
    ),
    "repeated": (
        "{share} replies{at} were one character or token over and over, which points to a fault of the server or to "
        "an overrun window.",
        "No budget fixes that. Check the server's version and dtype, and the model's trained window.",
    ),
    "oversized": (f"{{share}} replies had over {MAX_REPLY_CHARACTERS:,} characters, and were not read.", ""),
    "byte_marks": (
        "{share} replies have `Ġ` and `Ċ` for their spaces and line ends, so the tokenizer did not decode them.",
        "Fix it where the model runs: try another version of `transformers`, or name a sound one with `tokenizer`.",
    ),
    "past_trained_window": (
        "{share} samples{at} were longer than the window that the model was trained for.",
        "Models usually fail there, whatever their skill. Extend the model as its card says (often with YaRN; see "
        "docs/engines.md), or leave those samples out with the option `lengths`.",
    ),
    "window_full": ("In {share} episodes the history filled the window, which cut them short.", _WINDOW),
    "no_tool_ran": (
        "No tool ran in any episode of {about}, so the model answered without seeing the code.",
        "Read a transcript: if it writes calls in a form of its own, serve it with a tool parser and use "
        "tool_protocol=native.",
    ),
    "several_models": (
        "The replies are by {about}, so the scores may mix several models.",
        "Give each model a --use_cache file and an --out of its own.",
    ),
    "prompt_cache_missed": (
        "The prompt cache served {count:,} of about {total:,} shared tokens, so this run may cost several times what "
        "`longcode plan` expects.",
        "{detail} With --use_cache you can stop and lose nothing. The options `price` and `max_cost` cap the bill.",
    ),
    "few_questions": (f"The score of {{about}} rests on fewer than {FEW} questions.", ""),
    "few_contexts": (f"At {{about}}, the questions of a length share fewer than {FEW} contexts.", ""),
    "sampled_by_mistake": (
        "This run was sampled at temperature 1.0, although its results said greedy: an earlier lm-eval-longcode sent "
        "no temperature to vLLM.",
        "Run it again for greedy numbers.",
    ),
    "old_scorer": (
        f"Its scores are of scorer version {{about}}, and cannot be compared with those of version {SCORER_VERSION}.",
        "`longcode rescore RUN --out RUN2` scores its saved replies again.",
    ),
    "old_loop": (
        f"Its episodes ran in version {{about}} of the agent loop, and cannot be compared with those of version "
        f"{LOOP_VERSION}.",
        "Run it again.",
    ),
}


class Finding(NamedTuple):
    code: str  # a key of `WORDING`
    count: int = 0  # type: ignore[assignment]
    total: int = 0
    about: str = ""  # the lengths, tasks, models or version that it concerns
    detail: str = ""  # for the advice alone, since it may quote a server

    @property
    def text(self) -> str:
        return self._word(WORDING[self.code][0])

    @property
    def advice(self) -> str:
        return self._word(WORDING[self.code][1], detail=masked(self.detail))

    def _word(self, template: str, **private: str) -> str:
        values = {"count": self.count, "total": self.total, "share": f"{self.count} of {self.total}"}
        return template.format(**values, about=self.about, at=self.about and f" at {self.about}", **private).strip()

    def __str__(self) -> str:
        return sentences(self.text, self.advice)


def diagnose(records: Iterable[Record], settings: Sequence[RunSettings] = ()) -> list[Finding]:
    """Return what a reader of these judged records' score must know. With `repeats`, each draw counts as a sample."""
    draws = all_draws(records)
    scored = [draw for draw in draws if draw.status in SCORED]
    findings = [*_of_draws(draws, len(scored)), *_of_run(scored, settings), *_of_sample_size(scored)]
    if settings and all(part.facts.get("window") for part in settings):  # Then a long prompt was never sent.
        findings = [finding for finding in findings if finding.code != "unchecked"]
    return sorted(findings, key=lambda finding: list(WORDING).index(finding.code))


def _of_draws(draws: Sequence[Record], scored: int) -> Iterator[Finding]:
    affected = defaultdict(list)
    for draw in draws:
        for code in _codes_of(draw):
            affected[code].append(draw)
    for code, some in affected.items():
        total = scored if some[0].status in SCORED else len(draws)
        if len(some) >= _LEAST_SHARES.get(code, 0) * total:
            first = _shortest(some)
            detail = first.id if first.status in SCORED else first.detail
            yield Finding(code, len(some), total, length_span(draw.length for draw in some), detail)


def _codes_of(draw: Record) -> list[str]:
    if draw.status not in SCORED:
        return ["too_long"] if draw.status == "too_long" else ["errors", "filtered"] if draw.filtered else ["errors"]
    symptoms = symptoms_of(draw)
    signs = {
        "unparsed": draw.status == "unparsed",
        "cut_off": draw.cut_off and not {"repeated", "reasoning_cut_off"}.intersection(symptoms),
        "unchecked": draw.truncation_check == "none",
        "past_trained_window": draw.past_trained_window,
        "window_full": draw.window_full,
    }
    return [*symptoms, *(code for code, is_present in signs.items() if is_present)]


def _of_run(scored: Sequence[Record], settings: Sequence[RunSettings]) -> Iterator[Finding]:
    served = {name for draw in scored for name in draw.served_models}
    if len(served) > 1:
        yield Finding("several_models", about=listed(sorted(served)))
    scorers = {str(draw.scorer_version) for draw in scored if draw.scores and not draw.probes}  # Bits need no scorer.
    if scorers := scorers - {str(SCORER_VERSION)}:
        yield Finding("old_scorer", about=listed(sorted(scorers)))
    if any(part.facts.get("sampled_by_mistake") for part in settings):
        yield Finding("sampled_by_mistake")
    if any(part.is_baseline for part in settings):  # It calls the tools that it needs, and answers in any loop.
        return
    if loops := {str(part.loop_version) for part in settings if part.loop_version not in (None, LOOP_VERSION)}:
        yield Finding("old_loop", about=listed(sorted(loops)))
    if idle := {draw.kind for draw in scored if draw.tool_calls == 0} - {
        draw.kind for draw in scored if draw.tool_calls
    }:
        yield Finding("no_tool_ran", about=_titles(idle))


def _of_sample_size(scored: Sequence[Record]) -> Iterator[Finding]:
    """Find the tasks with few questions, and the lengths where one odd context would move the score."""
    questions = Counter(kind for kind, _ in set(map(question_of, scored)))
    if few := [kind for kind, number in questions.items() if number < FEW]:
        yield Finding("few_questions", about="each task" if 1 < len(few) == len(questions) else _titles(few))
    samples = Counter(length for length, _ in {(draw.length, draw.id) for draw in scored})
    contexts = Counter(length for length, _ in {(draw.length, draw.context_id) for draw in scored})
    if lengths := [length for length in samples if length and contexts[length] < FEW <= samples[length]]:
        yield Finding("few_contexts", about=length_span(lengths))


def reply_symptoms(text: str, reasoning: str, finish_reason: str | None) -> list[str]:
    """Return the codes of what only the text of one reply tells."""
    if len(text) > MAX_REPLY_CHARACTERS:
        return ["oversized"]
    if is_repeated(text or reasoning):
        return ["repeated"]
    if has_byte_marks(text or reasoning):
        return ["byte_marks"]
    if not holds_no_answer(text, reasoning):
        return []
    if finish_reason == "length":
        return ["reasoning_cut_off"]
    return ["reasoning_only"] if reasoning or text.strip() else []


def symptoms_of(record: Record) -> list[str]:
    if record.symptoms is not None:
        return record.symptoms
    ended_in_call = record.turns is not None and not record.reply and not record.reasoning
    if record.status not in SCORED or record.probes or ended_in_call:
        return []
    return reply_symptoms(record.reply, record.reasoning, record.finish_reason)


def check_any_fits(records: Iterable[Record], context: str = "full") -> None:
    """Refuse a run in which every sample is too long, and say what window its shortest ones need."""
    draws = all_draws(records)
    if not draws or any(draw.status != "too_long" for draw in draws):
        return
    first = _shortest(draws)
    hint = "`longcode plan --window N` shows what fits a window."
    if context == "retrieved":
        hint = "A lower `retrieved_tokens` makes the prompts shorter."
    elif context == "full" and first.length:
        # An official prompt has no stored count, and can fill its whole bucket by another tokenizer.
        most = WINDOWS[first.length] * 5 // 4
        needed = max((draw.prompt_tokens or most) + draw.max_gen_toks for draw in draws if draw.length == first.length)
        hint = f"The `{first.length}` samples need a window of about {math.ceil(needed / 1024) * 1024} tokens."
    raise LongcodeError(
        f"None of the {len(draws)} samples fits the model's window, so all are too_long. The shortest: "
        f"{masked(first.detail)} {_WINDOW} {hint}"
    )


def _shortest(records: Sequence[Record]) -> Record:
    return min(records, key=lambda record: (WINDOWS.get(record.length or "", 0), record.prompt_tokens or 0))


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def listed(items: Sequence[str]) -> str:
    """Join items as in a sentence."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def length_span(lengths: Iterable[str | None]) -> str:
    """Return `8k to 128k`, or a list where there are two lengths or a gap. Empty if there is none."""
    names, every = sorted_lengths(lengths), list(WINDOWS)
    if len(names) > 2 and names == every[every.index(names[0]) : every.index(names[-1]) + 1]:
        return f"{names[0]} to {names[-1]}"
    return listed(names) if names else ""


def _titles(kinds: Iterable[str]) -> str:
    return listed([KINDS[kind].title for kind in sorted(kinds, key=list(KINDS.names()).index)])


def tasks_and_lengths(suite: Suite, kinds: Sequence[str], lengths: Sequence[str]) -> str:
    """Return what follows a count of samples, such as ` of callers at 8k to 32k`. All of a suite's tasks go unnamed."""
    text = f" of {_titles(kinds)}" if 0 < len(kinds) < len(kinds_of(suite)) else ""
    return f"{text} at {length_span(lengths)}" if lengths else text
