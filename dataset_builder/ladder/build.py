"""The CodeLadder part of a recipe."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from tqdm import tqdm

from dataset_builder.core.settings import Settings
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.choosing import SHORTEST, Chooser
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.code.showing import show_projects
from dataset_builder.ladder.contexts.composing import LadderComposer, LadderContext
from dataset_builder.ladder.contexts.depth import arrange
from dataset_builder.ladder.contexts.packing import pack
from dataset_builder.ladder.order import number_questions, published_order
from dataset_builder.ladder.question import LadderQuestion
from dataset_builder.ladder.rows import ContextWriter
from dataset_builder.ladder.shortfalls import short_length, short_tasks
from dataset_builder.sources.project import Project
from dataset_builder.suite import Part
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS, Entry
from lm_eval_longcode.suites.codeladder.rendering import LadderRows, QuestionRow, question_hash, render_sample
from lm_eval_longcode.suites.version2 import PROMPT

LONG_SHARE = 1 / 3  # of the questions also stand at the lengths past the default ones
ATTEMPTS = 5  # to compose a context whose files can be put in order


def wanted_samples(settings: Settings) -> dict[str | None, int]:
    long = math.ceil(LONG_SHARE * settings.samples)
    return {length: settings.samples if length in DEFAULT_LENGTHS else long for length in settings.lengths}


def build_ladder(projects: Sequence[Project], settings: Settings) -> Part:
    dropped: Counter[str] = Counter()
    count = TokenCounter(settings.tokenizer)
    shown = show_projects(projects, settings, count)
    chooser = Chooser(shown, settings, dropped)
    shortest = chooser.choose(LadderComposer(shown, count, PROMPT))
    composer = LadderComposer(shown, count, PROMPT, chooser.unasked())
    rounds = published_order(chooser.projects, [question for chosen in chooser.chosen.values() for question in chosen])
    numbers = number_questions(rounds, settings)

    contexts = list(_arrange_shortest(shortest, composer, settings))
    writer = ContextWriter()
    entries: defaultdict[LadderQuestion, list[Entry]] = defaultdict(list)
    shortfalls = list(short_tasks(chooser, dropped, settings))
    for length, wanted in tqdm(wanted_samples(settings).items(), "Composing", unit="length"):
        assert length is not None
        asked = [question for question in numbers if numbers[question] < wanted]
        if length != SHORTEST:
            for context in contexts:
                context.remember()
            contexts = list(_compose_length(asked, length, chooser.projects, composer, settings))
        for context in contexts:
            for question, entry in _write(context, numbers, composer, writer).items():
                entries[question].append(entry)
        shortfalls += short_length(length, asked, contexts, composer)

    questions = {str(own[0].question_id): _question_row(question, own[0]) for question, own in entries.items()}
    rows: LadderRows = {"projects": writer.projects, "contexts": writer.contexts, "questions": questions}
    # A question's lengths stand together, so that a prefix of a task takes whole ladders.
    samples = [asdict(entry) for kind in settings.kinds for q in numbers if q.kind == kind for entry in entries[q]]
    sources = sorted({project["source"] for project in writer.projects})
    return Part(samples=samples, tables={"ladder": rows}, sources=sources, dropped=dropped, shortfalls=shortfalls)


def _arrange_shortest(
    contexts: Sequence[LadderContext], composer: LadderComposer, settings: Settings
) -> Iterator[LadderContext]:
    """These were checked, so only their order may change. A question that cannot be placed moves out."""
    rng = settings.random("order", SHORTEST)
    for context in contexts:
        while not arrange(context, rng):
            moved = next(question for question in reversed(context.questions) if question.is_placed)
            context.questions.remove(moved)
            yield from _compose_group([moved], SHORTEST, composer, settings)
        if context.questions:
            yield context


def _compose_length(
    questions: Sequence[LadderQuestion],
    length: str,
    projects: Sequence[ShownProject],
    composer: LadderComposer,
    settings: Settings,
) -> Iterator[LadderContext]:
    """A project's questions are packed side by side, so that a context has few projects and much of each."""
    by_project = sorted(questions, key=lambda question: projects.index(question.project))
    for language in dict.fromkeys(project.corpus.language for project in projects):
        own = [question for question in by_project if question.project.corpus.language is language]
        for group in pack(own, composer.capacity(length)):
            yield from _compose_group(group, length, composer, settings)


def _compose_group(
    group: Sequence[LadderQuestion], length: str, composer: LadderComposer, settings: Settings
) -> Iterator[LadderContext]:
    """If the questions cannot share a context, they are halved. A single one that gets none is left out."""
    rng = settings.random(length, group[0].key)
    for _ in range(ATTEMPTS):
        context = composer.compose(group, length, rng)
        if context is None:
            break
        if arrange(context, rng):
            yield context
            return
    if len(group) > 1:
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            yield from _compose_group(half, length, composer, settings)


def _write(
    context: LadderContext, numbers: Mapping[LadderQuestion, int], composer: LadderComposer, writer: ContextWriter
) -> dict[LadderQuestion, Entry]:
    context_id = writer.add_context(context.length, context.text, context.blocks, context.excerpts)
    tokens = composer.prompt_tokens(context)
    depths = context.depths()
    return {
        question: Entry(
            id=f"{question.kind}-{context.length}-{numbers[question]:03d}",
            kind=question.kind,
            repo=question.project.source,
            language=question.project.dialect,
            context_id=context_id,
            max_gen_toks=PROMPT.budget,
            length=context.length,
            prompt_tokens=tokens[question],
            depth=round(depths[question], 4),
            question_id=f"{question.kind}-{numbers[question]:03d}",
        )
        for question in context.questions
    }


def _question_row(question: LadderQuestion, entry: Entry) -> QuestionRow:
    row = question.row()
    row["hash"] = question_hash(render_sample(PROMPT, entry, "", question.shown_anchor(), row))
    return row
