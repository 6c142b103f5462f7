"""Which tables a section has, under which of the reader's questions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lm_eval_longcode.core.tables import markdown, one_line
from lm_eval_longcode.report import findings, verdicts
from lm_eval_longcode.report.methods import methods
from lm_eval_longcode.report.ranking import Ranking, rank_runs
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.tables import account, comparisons, diagnosis, extents, lengths, scores, ways
from lm_eval_longcode.report.tables.headlines import headline_table
from lm_eval_longcode.report.tables.table import Table
from lm_eval_longcode.report.tables.terms import metrics_of
from lm_eval_longcode.report.ways import ways_of
from lm_eval_longcode.results.diagnosis import sentences


class Topic(NamedTuple):
    key: str  # by which a figure names its topic
    title: str
    tables: list[Table]


@dataclass
class Contents:
    section: Section
    headlines: Table
    ranking: Table | None
    lead: str
    notes: list[str]  # all the warnings; each table also has those that bear on it
    topics: list[Topic]

    @property
    def tables(self) -> list[Table]:
        """All its tables, that of the scores by task first."""
        return [table for topic in self.topics for table in topic.tables]

    @property
    def main(self) -> Table:
        """The table that leads the section."""
        return self.ranking or self.tables[0]

    @property
    def sentences(self) -> list[str]:
        """Each run's headline for a model card, with its warnings."""
        return [sentences(run.headline.sentence(run.name), *run.headline.warnings) for run in self.section.runs]

    @cached_property
    def methods(self) -> str:
        return methods(self.section, self.tables)


def contents_of(section: Section) -> Contents:
    rankings = rank_runs(section)
    rivals = _rivals(rankings)
    of_scores = findings.score_notes(section)
    of_own_samples = findings.own_samples_notes(section)
    of_ranking = [*verdicts.standing_apart(section, rankings), *findings.unranked_notes(section, rankings)]
    of_lengths = list(extents.uneven_length_notes(section))

    def own(table: Table) -> Table:
        """Each run stands in the table with the samples that it scored."""
        return table.warned(*of_own_samples)

    def topic(key: str, title: str, tables: list[Table], warnings: list[str] = of_scores) -> Topic:
        return Topic(key, title, [table.warned(*warnings) for table in tables if table.rows])

    main, *other_metrics = (own(scores.metric_table(section, rivals, metric)) for metric in metrics_of(section))
    headlines = own(headline_table(section))
    ranking = comparisons.ranking_table(section, rankings[0]).warned(*of_ranking) if rankings else None
    by_score = [main, headlines, *filter(None, [ranking]), comparisons.apart_table(section, rankings)]
    by_score.append(comparisons.memorisation_table(section))
    if section.suite.languages:
        by_score.append(own(scores.axis_table(section, rivals, "language")))
    by_length = []
    if section.suite.is_likelihood:
        by_length += [extents.reach_table(section), own(scores.axis_table(section, rivals, "distance"))]
    elif section.suite.has_lengths:
        by_length.append(extents.effective_length_table(section).warned(*of_lengths))
    if section.suite.has_lengths:
        by_length += [
            lengths.slope_table(section),
            lengths.paired_slope_table(section, rankings),
            *([lengths.loss_table(section)] if section.pairs_questions else []),
            own(scores.axis_table(section, rivals, "length")).warned(*of_lengths),
            lengths.middle_table(section),
            own(scores.axis_table(section, rivals, "depth")),
        ]
    models = ways_of(section)
    by_cause = []
    if not section.suite.is_likelihood:
        by_cause = [diagnosis.failure_table(section), diagnosis.names_table(section), diagnosis.agents_table(section)]
    certainty = [
        comparisons.paired_table(section, rankings),
        scores.seeds_table(section),
        own(scores.repository_table(section, rivals)),
    ]
    accounts = [account.status_table(section), account.incident_table(section), account.token_table(section)]
    topics = [
        topic("scores", "Scores", by_score),
        topic("length", "Does it degrade?", by_length),
        topic(
            "ways",
            "Read, retrieve or search?",
            [ways.ways_table(section, models), ways.ways_by_length_table(section, models)],
        ),
        topic("checkpoints", "Does training help?", [own(scores.checkpoint_table(section))]),
        topic("causes", "Why did it fail?" if by_cause else "Other metrics", [*by_cause, *other_metrics]),
        topic("certainty", "How sure?", certainty),
        topic("account", "What became of the samples?", [*accounts, scores.numbers_table(section)], warnings=[]),
    ]
    notes = [*of_ranking, *of_own_samples, *of_scores, *of_lengths]
    return Contents(section, headlines, ranking, verdicts.lead(section, rankings), notes, topics)


def _rivals(rankings: Sequence[Ranking]) -> list[Run]:
    """Return the runs that may be in bold outside the ranking: its own, if they scored its samples and no others."""
    if rankings and all(len(run.scored) == len(rankings[0].samples) for run in rankings[0].runs):
        return rankings[0].runs
    return []


def sentence(text: str) -> str:
    """The summary is Markdown, in which a model's name must not open a tag."""
    return re.sub(r"<(?=\S)", "&lt;", one_line(text))


def summary(part: Contents) -> list[str]:
    title = part.section.title
    lines = [f"{sentence(run.headline.sentence(run.name))}\n" for run in part.section.runs]
    for table in filter(None, [part.tables[0], part.ranking]):
        lines.append(f"{title}: {table.title}. {table.short_note}\n\n{markdown(table.header, table.text_rows)}")
    if part.lead:
        lines.append(f"{sentence(part.lead)}\n")
    return lines + [sentence(f"Note: {title}: {note}") for note in part.notes]
