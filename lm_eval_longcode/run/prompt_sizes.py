"""The sizes of the first prompts of a run, from the dataset's stored counts or from a tokenizer."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tqdm import tqdm

from lm_eval_longcode.core.tokens import Encode, PrefixEncoder, common_length
from lm_eval_longcode.data import Dataset, Entry
from lm_eval_longcode.errors import LongcodeError, SampleError
from lm_eval_longcode.kinds import Suite, kinds_of
from lm_eval_longcode.run.chosen import ChosenTask, by_context
from lm_eval_longcode.run.jobs import EVIDENCE_TOKENS, Job

# A dataset stores the tokens of whole prompts only. These stand in for the rest; docs/planning.md gives their errors.
SHORTEST_QUESTION_TOKENS = 80  # of the questions about one context
NO_CONTEXT_TOKENS = 40  # the preamble, and what stands in for the context
AGENT_PROMPT_TOKENS = 600
PROBE_TOKENS = 500  # of one sample that is scored by likelihood


class PromptSize(NamedTuple):
    task: ChosenTask
    entry: Entry
    tokens: int | None  # None if the sample cannot be loaded
    shared: int = 0  # how many of them begin the other prompts of its group too
    group: str | None = None


def stored_sizes(chosen: Sequence[ChosenTask]) -> Iterator[PromptSize]:
    """Yield each sample's size without loading it."""
    for task in chosen:
        for entry in task.entries:
            yield _stored_size(task, entry)


def _stored_size(task: ChosenTask, entry: Entry) -> PromptSize:
    suite = task.selection.task.kind.suite
    options = task.setup.options
    if suite.is_agent or task.setup.has_tools:
        return PromptSize(task, entry, AGENT_PROMPT_TOKENS)
    if entry.prompt_tokens is None:
        raise LongcodeError(f"{task.name} has no stored token counts. Give the model's with --tokenizer.")
    if suite.is_likelihood:
        tokens = PROBE_TOKENS if options.context == "none" else entry.prompt_tokens
        return PromptSize(task, entry, tokens, group=entry.context_id)
    whole_context = _context_tokens(task.selection.dataset, suite)[entry.context_id]
    question = entry.prompt_tokens - whole_context
    shown = {"none": NO_CONTEXT_TOKENS, "retrieved": options.retrieved_tokens, "evidence": EVIDENCE_TOKENS}
    context = min(whole_context, shown.get(options.context, whole_context))
    if options.layout == "paper":
        return PromptSize(task, entry, context + 2 * question)
    if options.context != "full":
        return PromptSize(task, entry, context + question)
    return PromptSize(task, entry, context + question, context, entry.context_id)


@functools.lru_cache(maxsize=8)
def _context_tokens(dataset: Dataset, suite: Suite) -> dict[str, int]:
    """Return about how many tokens each context has, from its shortest prompt in any task of the suite."""
    prompts = defaultdict(list)
    for kind in kinds_of(suite):
        for entry in dataset.entries(kind.name):
            prompts[entry.context_id].append(entry.prompt_tokens or 0)
    return {context_id: max(0, min(tokens) - SHORTEST_QUESTION_TOKENS) for context_id, tokens in prompts.items()}


def counted_sizes(chosen: Sequence[ChosenTask], encode: Encode) -> Iterator[PromptSize]:
    """Load each sample and count its first prompt. A context is tokenised once."""
    prefixes = PrefixEncoder(encode)
    for questions in tqdm(by_context(chosen), "Counting tokens", unit="context", mininterval=1):
        counted = []
        groups = defaultdict(list)
        for task, entry in questions:
            try:
                request = Job(task.selection.dataset, entry, task.setup).start().request
            except SampleError:
                yield PromptSize(task, entry, None)
                continue
            assert request is not None
            prompt = request.messages[-1]["content"] or ""
            ids = prefixes(prompt + request.continuation, len(prompt) - request.unshared if request.group else 0)
            counted.append(PromptSize(task, entry, len(ids), group=request.group))
            groups[request.group].append(ids)
        shared = {group: common_length(min(prompts), max(prompts)) for group, prompts in groups.items() if group}
        yield from (size._replace(shared=shared.get(size.group or "", 0)) for size in counted)
