"""How a task's episodes are run: the release's wording, the user's settings, and the first prompt that they make."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from lm_eval_longcode.agent.wording import AgentRules
from lm_eval_longcode.core.options import Layout, Options
from lm_eval_longcode.core.sample import Entry, Sample

Template = Callable[[dict[str, Any]], str]  # from a prompt's parts and its sample's fields
TEXT_FIELDS = ("prompt", "preamble", "context", "question")


@dataclass(frozen=True)
class PromptChanges:
    description: Template | None = None  # stands before the prompt
    doc_to_text: Template | None = None  # stands in for it
    added_fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by `process_docs`, for each id

    @property
    def is_empty(self) -> bool:
        return self.description is None and self.doc_to_text is None


class PromptParts(NamedTuple):
    preamble: str
    context: str
    question: str


def make_prompt(entry: Entry, parts: PromptParts, layout: Layout, changes: PromptChanges) -> str:
    early_question = f"{parts.question.strip()}\n\n" if layout == "paper" else ""
    prompt = "".join([parts.preamble, early_question, parts.context, parts.question])
    if changes.is_empty:
        return prompt
    fields = {**asdict(entry), **changes.added_fields.get(entry.id, {}), **parts._asdict(), "prompt": prompt}
    description = changes.description(fields) if changes.description else ""
    return description + (changes.doc_to_text(fields) if changes.doc_to_text else prompt)


@dataclass(frozen=True)
class Wording:
    """What an episode says beyond its sample's own text."""

    no_context: Callable[[str], str]  # from the project's name, what stands in for the context under `context=none`
    agent: AgentRules | None = None  # None where there is one turn
    present: Callable[[Sample, Options], Sample] | None = None  # makes the sample that is asked out of the stored one


@dataclass(frozen=True)
class Setup:
    wording: Wording
    options: Options = field(default_factory=Options)
    official: bool = False
    has_tools: bool = False
    has_replies: bool = True  # else given text is scored by its likelihood
    system: str | None = None
    budget: int | None = None  # replaces each sample's own
    decoding: Mapping[str, Any] = field(default_factory=dict)
    prompt_changes: PromptChanges = field(default_factory=PromptChanges)

    @property
    def needs_native_tools(self) -> bool:
        return self.has_tools and self.options.tool_protocol == "native"
