"""Says why a task or a length has fewer questions than were asked for, and what would help."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from dataset_builder.core.settings import Settings
from dataset_builder.ladder.choosing import SHORTEST, UNFILLED, Chooser
from dataset_builder.ladder.contexts.composing import LadderComposer, LadderContext
from dataset_builder.ladder.kinds import LADDER_KINDS
from dataset_builder.ladder.question import LadderQuestion
from lm_eval_longcode.suites.tasks import task_name

SHOWN_REASONS = 3


def short_tasks(chooser: Chooser, dropped: Mapping[str, int], settings: Settings) -> Iterator[str]:
    for kind, chosen in chooser.chosen.items():
        if len(chosen) == settings.samples:
            continue
        prefix = f"{kind}: "
        reasons = Counter({key.removeprefix(prefix): n for key, n in dropped.items() if key.startswith(prefix)})
        sentences = [f"{task_name(kind)} has {len(chosen)} of {settings.samples} questions."]
        if reasons:
            commonest = "; ".join(f"{reason} ({n})" for reason, n in reasons.most_common(SHOWN_REASONS))
            sentences.append(f"Questions dropped: {reasons.total()}. The main reasons: {commonest}.")
        if unused := chooser.unused(kind):
            sentences.append(f"Questions left out because one source may give only {chooser.cap}: {unused}.")
        if reasons[UNFILLED]:
            sentences.append(f"Add sources in the same language, to fill a context of {SHORTEST}.")
        else:
            sentences.append(f"Add sources with {LADDER_KINDS[kind].needs}, or lower --samples.")
        yield " ".join(sentences)


def short_length(
    length: str, asked: Sequence[LadderQuestion], contexts: Sequence[LadderContext], composer: LadderComposer
) -> Iterator[str]:
    placed = {question for context in contexts for question in context.questions}
    totals = Counter(question.project.corpus.language.name for question in asked)
    missing = Counter(question.project.corpus.language.name for question in asked if question not in placed)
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
