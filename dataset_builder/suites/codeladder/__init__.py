"""Builds CodeLadder: questions with their evidence, set into contexts of every length."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from tqdm import tqdm

from dataset_builder.caching import TokenCounter
from dataset_builder.excerpts import ProjectTable, ShownProject, show_projects
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.codeladder.audit import check_names, check_sample, own_size, question_of
from dataset_builder.suites.codeladder.choosing import (
    LADDER_KINDS,
    SHORTEST,
    Chooser,
    number_questions,
    published_order,
)
from dataset_builder.suites.codeladder.contexts import LadderComposer, LadderContext, arrange, pack
from dataset_builder.suites.codeladder.question import LadderQuestion
from dataset_builder.suites.suite import BuilderSuite, Part
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import DEFAULT_LENGTHS, DatasetInfo, Entry
from lm_eval_longcode.suites.codeladder import suite
from lm_eval_longcode.suites.codeladder.rendering import LadderRows, QuestionRow, render_sample
from lm_eval_longcode.suites.stored import sample_hash
from lm_eval_longcode.suites.tasks import task_name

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
    shortest = chooser.choose(LadderComposer(shown, count))
    composer = LadderComposer(shown, count, chooser.unasked())
    rounds = published_order(chooser.projects, [question for chosen in chooser.chosen.values() for question in chosen])
    numbers = number_questions(rounds, settings)

    contexts = list(_arrange_shortest(shortest, composer, settings))
    table = ProjectTable()
    rows = LadderRows(projects=table.projects, contexts={}, questions={})
    entries: defaultdict[LadderQuestion, list[Entry]] = defaultdict(list)
    shortfalls = list(_short_tasks(chooser.chosen, settings))
    for length, wanted in tqdm(wanted_samples(settings).items(), "Composing", unit="length"):
        assert length is not None
        asked = [question for question in numbers if numbers[question] < wanted]
        if length != SHORTEST:
            for context in contexts:
                context.remember()
            contexts = list(_compose_length(asked, length, chooser.projects, composer, settings))
        for context in contexts:
            context_id = f"{length}-{text_hash(context.text)[:10]}"
            rows["contexts"][context_id] = context.row(table)
            for question, entry in _entries(context, context_id, numbers, composer).items():
                entries[question].append(entry)
        shortfalls += _short_length(length, asked, contexts, composer)

    rows["questions"] = {str(own[0].question_id): _question_row(question, own[0]) for question, own in entries.items()}
    # A question's lengths stand together, so that a prefix of a task takes whole ladders.
    samples = [asdict(entry) for kind in settings.kinds for q in numbers if q.kind == kind for entry in entries[q]]
    return Part(samples, {"ladder": rows}, {project["source"] for project in table.projects}, dropped, shortfalls)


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
    for language in dict.fromkeys(project.language for project in projects):
        own = [question for question in by_project if question.project.language == language]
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


def _entries(
    context: LadderContext, context_id: str, numbers: Mapping[LadderQuestion, int], composer: LadderComposer
) -> dict[LadderQuestion, Entry]:
    tokens = composer.prompt_tokens(context)
    depths = context.depths()
    return {
        question: Entry(
            id=f"{question.kind}-{context.length}-{numbers[question]:03d}",
            kind=question.kind,
            repo=question.project.source,
            language=question.project.dialect,
            context_id=context_id,
            max_gen_toks=suite.BUDGET,
            length=context.length,
            prompt_tokens=tokens[question],
            depth=round(depths[question], 4),
            question_id=f"{question.kind}-{numbers[question]:03d}",
        )
        for question in context.questions
    }


def _question_row(question: LadderQuestion, entry: Entry) -> QuestionRow:
    row = question.row()
    row["hash"] = sample_hash(render_sample(entry, "", question.shown_anchor(), row))
    return row


def _short_tasks(chosen: Mapping[str, Sequence[LadderQuestion]], settings: Settings) -> Iterator[str]:
    for kind, questions in chosen.items():
        if len(questions) < settings.samples:
            yield (
                f"{task_name(kind)} has {len(questions)} of {settings.samples} questions. Add sources with "
                f"{LADDER_KINDS[kind].needs} and enough code to fill {SHORTEST}, or lower --samples."
            )


def _short_length(
    length: str, asked: Sequence[LadderQuestion], contexts: Sequence[LadderContext], composer: LadderComposer
) -> Iterator[str]:
    placed = {question for context in contexts for question in context.questions}
    totals = Counter(question.project.language for question in asked)
    missing = Counter(question.project.language for question in asked if question not in placed)
    for language, count in missing.items():
        start = f"{length} lacks {count} of the {totals[language]} {language} questions."
        available = composer.available(language)
        needed = composer.capacity(length)
        if available < needed:
            yield (
                f"{start} Its context needs about {needed:,} tokens of code, and the {language} sources have about "
                f"{available:,} without their comments. Add {language} sources, or leave {length} out of --lengths."
            )
        else:
            yield (
                f"{start} The {language} sources have too few files to fill its context with the answer at its "
                f"depth. Add {language} sources, or try another --seed."
            )


def _card(info: DatasetInfo) -> str:
    has_real_names = info.build.get("settings", {}).get("names") == "real"
    names = "" if has_real_names else ", and the names of its functions are replaced"
    return (
        "The `codeladder` tasks ask the same question at every length: its rows share a `question_id`. The config\n"
        "`contexts` holds each context once, and a prompt is its `text` followed by the row's `question`.\n"
        f"**The code was altered**: files are cut to excerpts, comments and docstrings are removed{names}.\n"
        "It is not its authors' code as they published it, and does not run. Gold comes from static analysis."
    )


CODELADDER = BuilderSuite(
    suite=suite.CODELADDER,
    build=build_ladder,
    needs="CodeLadder needs about 6,000 tokens of code, with documented functions or calls between files.",
    check_sample=check_sample,
    question_of=question_of,
    own_size=own_size,
    check_dataset=check_names,
    card=_card,
    default_samples=150,
    is_default=False,
    wanted=wanted_samples,
)
