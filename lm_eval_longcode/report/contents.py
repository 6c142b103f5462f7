"""Which tables a section has, under which of the reader's questions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from lm_eval_longcode.core.tables import markdown, one_line
from lm_eval_longcode.report import findings
from lm_eval_longcode.report.methods import methods
from lm_eval_longcode.report.ranking import compare_pairs, rank_runs
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables import account, comparisons, diagnosis, lengths, scores
from lm_eval_longcode.report.tables.table import Table
from lm_eval_longcode.report.tables.terms import metrics_of


class Topic(NamedTuple):
    key: str  # by which a figure names its topic
    title: str
    tables: list[Table]


@dataclass
class Contents:
    section: Section
    ranking: Table | None
    ranking_note: str  # for its short form on the first screen
    lead: str
    notes: list[str]
    topics: list[Topic]
    methods: str

    @property
    def tables(self) -> list[Table]:
        """All its tables, the main one first."""
        return [table for topic in self.topics for table in topic.tables]


def contents_of(section: Section) -> Contents:
    ranking, pairs = rank_runs(section), compare_pairs(section)

    def topic(key: str, title: str, tables: list[Table]) -> Topic:
        return Topic(key, title, [table for table in tables if table.rows])

    main, *other_metrics = (scores.metric_table(section, ranking, metric) for metric in metrics_of(section))
    ranking_table = comparisons.ranking_table(section, ranking)
    by_score = [main, ranking_table, comparisons.memorisation_table(section)]
    if section.suite.languages:
        by_score.append(scores.axis_table(section, ranking, "language"))
    by_length = []
    if section.suite.has_lengths:
        by_length = [
            lengths.effective_length_table(section),
            lengths.slope_table(section),
            lengths.paired_slope_table(section),
            *([lengths.loss_table(section)] if section.pairs_questions else []),
            scores.axis_table(section, ranking, "length"),
            lengths.middle_table(section),
            scores.axis_table(section, ranking, "depth"),
        ]
    by_cause = [diagnosis.failure_table(section), diagnosis.names_table(section), diagnosis.agents_table(section)]
    certainty = [
        comparisons.paired_table(pairs),
        scores.seeds_table(section),
        scores.repository_table(section, ranking),
    ]
    accounts = [account.status_table(section), account.incident_table(section), account.token_table(section)]
    topics = [
        topic("scores", "Scores", by_score),
        topic("length", "Does it degrade?", by_length),
        topic("causes", "Why did it fail?", [*by_cause, *other_metrics]),
        topic("certainty", "How sure?", certainty),
        topic("account", "What became of the samples?", [*accounts, scores.numbers_table(section)]),
    ]
    return Contents(
        section=section,
        ranking=ranking_table if ranking_table.rows else None,
        ranking_note=comparisons.short_ranking_note(section, ranking),
        lead=findings.lead(section, ranking, pairs),
        notes=list(findings.section_notes(section, ranking)),
        topics=topics,
        methods=methods(section),
    )


def sentence(text: str) -> str:
    """The summary is Markdown, in which a model's name must not open a tag."""
    return re.sub(r"<(?=\S)", "&lt;", one_line(text))


def summary(part: Contents) -> list[str]:
    title, lines = part.section.title, []
    for table in filter(None, [part.tables[0], part.ranking]):
        lines.append(f"{title}: {table.title}. {table.short_note}\n\n{markdown(table.header, table.text_rows)}")
    if part.lead:
        lines.append(f"{sentence(part.lead)}\n")
    return lines + [sentence(f"Note: {title}: {note}") for note in part.notes]
