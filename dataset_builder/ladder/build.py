"""The CodeLadder part of a recipe."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import zip_longest

from tqdm import tqdm

from dataset_builder.core.settings import Settings
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.choosing import SHORTEST, Chooser, rounds_of
from dataset_builder.ladder.contexts.composing import FIFTHS, LadderComposer, LadderContext, arrange, capacity
from dataset_builder.ladder.code.corpus import LadderCorpus
from dataset_builder.ladder.contexts.packing import pack
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import LadderQuestion
from dataset_builder.ladder.code.renaming import name_pool, new_names
from dataset_builder.ladder.rows import RowWriter
from dataset_builder.sources.project import Project
from dataset_builder.suite import Part
from lm_eval_longcode.core.lengths import DEFAULT_LENGTHS
from lm_eval_longcode.core.sample import Entry
from lm_eval_longcode.releases.ladder1 import BUDGET

LONG_SHARE = 1 / 3  # of the questions also stand at the lengths past the default ones


def wanted_samples(settings: Settings) -> dict[str | None, int]:
    long = math.ceil(LONG_SHARE * settings.samples)
    return {length: settings.samples if length in DEFAULT_LENGTHS else long for length in settings.lengths}


def build_ladder(projects: Sequence[Project], settings: Settings) -> Part:
    dropped: Counter[str] = Counter()
    count = TokenCounter(settings.tokenizer)
    shown = _show_projects(projects, settings, count)
    chooser = Chooser(shown, settings, dropped)
    for project in tqdm(chooser.projects, "Finding questions", unit="project"):
        chooser.add_candidates(project)
    shortest = chooser.choose(LadderComposer(shown, count))
    composer = LadderComposer(shown, count, chooser.unasked())
    rounds = _published_order(chooser)
    numbers = _number_questions(rounds, settings)

    writer, entries = RowWriter(), defaultdict(list)
    for length, wanted in tqdm(wanted_samples(settings).items(), "Composing", unit="length"):
        assert length is not None
        if length == SHORTEST:
            contexts = _arrange_shortest(shortest, composer, settings)
        else:
            asked = [[question for question in questions if numbers[question] < wanted] for questions in rounds]
            contexts = _compose_length(asked, length, chooser.projects, composer, settings)
        for context in contexts:
            for question, entry in _write(context, numbers, composer, writer).items():
                entries[question].append(entry)
    # A question's lengths stand together, so that a prefix of a task takes whole ladders.
    samples = [asdict(entry) for kind in chooser.chosen for q in numbers if q.kind is kind for entry in entries[q]]
    sources = sorted({project["source"] for project in writer.rows["projects"]})
    return {"samples": samples, "tables": {"ladder": writer.rows}, "sources": sources, "dropped": dropped}


def _show_projects(
    projects: Sequence[Project], settings: Settings, count: TokenCounter
) -> dict[str, list[ShownProject]]:
    """Analyse each project, and rename its functions from its language's pool. Return them by language."""
    corpora: defaultdict[str, list[LadderCorpus]] = defaultdict(list)
    for project in tqdm(projects, "Resolving calls", unit="project"):
        for language, tree in project.code.items():
            if tree.language.ladder and (corpus := LadderCorpus(project.source.name, tree)).calls.ordinary:
                corpora[language].append(corpus)
    shown: defaultdict[str, list[ShownProject]] = defaultdict(list)
    for language, group in corpora.items():
        pool = name_pool(group, settings.random("names", language))
        for corpus in tqdm(group, "Renaming", unit="project"):
            names = new_names(corpus, pool, settings.random("names", language, corpus.source))
            shown[language].append(ShownProject(corpus, names, settings.names == "replaced", count))
    return shown


def _published_order(chooser: Chooser) -> list[list[LadderQuestion]]:
    """Return the rounds. Languages and their projects take turns, and rounds with every task come first.

    The questions of a round then have the same place in their tasks, so `--limit` keeps or drops them together.
    """
    questions = [question for chosen in chooser.chosen.values() for question in chosen]
    by_language = defaultdict(list)
    for project in chooser.projects:
        by_language[project.corpus.language].append(rounds_of(project, questions))
    ordered = []
    for size in range(len(chooser.chosen), 0, -1):
        in_turns = [
            _interleave([[questions for questions in rounds if len(questions) == size] for rounds in projects])
            for projects in by_language.values()
        ]
        ordered += _interleave(in_turns)
    return ordered


def _interleave(lists: Sequence[Sequence[list[LadderQuestion]]]) -> list[list[LadderQuestion]]:
    return [item for row in zip_longest(*lists) for item in row if item]


def _number_questions(rounds: Sequence[Sequence[LadderQuestion]], settings: Settings) -> dict[LadderQuestion, int]:
    """Return each question's place in its task. Each five in a row get the five fifths."""
    numbers: dict[LadderQuestion, int] = {}
    counts: Counter[str] = Counter()
    for question in (question for questions in rounds for question in questions):
        numbers[question] = counts[question.kind.name]
        counts[question.kind.name] += 1
        block, place = divmod(numbers[question], FIFTHS)
        question.fifth = settings.random("fifths", block).sample(range(FIFTHS), FIFTHS)[place]
    return numbers


def _arrange_shortest(contexts: Sequence[LadderContext], composer: LadderComposer, settings: Settings) -> Iterator[LadderContext]:
    """These were checked, so only their order may change. A `find` question that cannot be placed moves out."""
    rng = settings.random("order", SHORTEST)
    for context in contexts:
        while not arrange(context, rng):
            moved = next(question for question in reversed(context.questions) if question.description)
            context.questions.remove(moved)
            yield from _compose_group([moved], SHORTEST, composer, settings)
        if context.questions:
            yield context


def _compose_length(
    rounds: Sequence[Sequence[LadderQuestion]],
    length: str,
    projects: Sequence[ShownProject],
    composer: LadderComposer,
    settings: Settings,
) -> Iterator[LadderContext]:
    """A project's rounds are packed side by side, so that a context has few projects and much of each."""
    by_project = sorted(filter(None, rounds), key=lambda questions: projects.index(questions[0].project))
    for language in dict.fromkeys(project.corpus.language for project in projects):
        own = [questions for questions in by_project if questions[0].project.corpus.language is language]
        for group in pack(own, capacity(length)):
            yield from _compose_group(group, length, composer, settings)


def _compose_group(group: Sequence[LadderQuestion], length: str, composer: LadderComposer, settings: Settings) -> Iterator[LadderContext]:
    """Yield nothing if the sources cannot fill this length."""
    rng = settings.random(length, group[0].key)
    for _ in range(5):
        context = composer.compose(group, length, rng)
        if context is None:
            return
        if arrange(context, rng):
            yield context
            return
    if len(group) > 1:
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            yield from _compose_group(half, length, composer, settings)


def _write(
    context: LadderContext, numbers: Mapping[LadderQuestion, int], composer: LadderComposer, writer: RowWriter
) -> dict[LadderQuestion, Entry]:
    context_id = writer.add_context(context.length, context.text, context.blocks, context.excerpts)
    tokens, depths = composer.prompt_tokens(context), context.depths()
    entries = {}
    for question in context.questions:
        kind, number = question.kind.name, numbers[question]
        entries[question] = Entry(
            id=f"{kind}-{context.length}-{number:03d}",
            kind=kind,
            repo=question.project.source,
            language=question.project.dialect,
            context_id=context_id,
            max_gen_toks=BUDGET,
            length=context.length,
            prompt_tokens=tokens[question],
            depth=round(depths[question], 4),
            question_id=f"{kind}-{number:03d}",
        )
        writer.add_question(entries[question], question)
    return entries
