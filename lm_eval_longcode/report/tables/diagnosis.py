"""Why a run lost what it lost."""

from __future__ import annotations

import math
from collections import Counter

from lm_eval_longcode.report.estimates import own_means
from lm_eval_longcode.report.failures import CAUSE_TITLES, CAUSES
from lm_eval_longcode.report.outcomes import loss_key
from lm_eval_longcode.report.runs import AVERAGE, Section
from lm_eval_longcode.report.tables.table import Cell, Score, Table, heading, number, whole
from lm_eval_longcode.report.tables.terms import INTERVALS
from lm_eval_longcode.results.diagnosis import sentences
from lm_eval_longcode.results.headline import COUNT
from lm_eval_longcode.results.means import Point, average, plain_average
from lm_eval_longcode.suites import KINDS


def failure_table(section: Section) -> Table:
    rows = []
    for run in section.runs:
        too_long = Counter(record.kind for record in run.asked if record.status == "too_long")
        for column, score in zip(section.columns, own_means(section, run), strict=True):
            kinds = section.kinds_of(column)
            if score.n:
                losses = [1 - score.mean, *(plain_average(run.points(loss_key(cause)), kinds) for cause in CAUSES)]
                counts = [sum(too_long[kind] for kind in kinds), score.n]
                rows.append([run.label, heading(column), *map(number, losses), *map(str, counts)])
    note = (
        "The points that a run lost, out of 100, split by cause. Not found: gold for which the reply gives nothing. "
        "Found but miscopied: the right item, with changes, out of order or not fully named. Wrong but real: another "
        "item of the code that was shown, or a repeat. Invented: an item that is not in that code. Unclassified: "
        "wrong, in a log that does not tell how. Format: no answer could be read. Reply budget and repeated output: "
        "all that a reply lost which was cut off, or was one token over and over. A wrong item also carries the loss "
        "of the gold item that it replaces. Too long counts the samples that did not fit the window, and are in "
        "no score."
    )
    header = ["run", "task", "lost", *(CAUSE_TITLES[cause] for cause in CAUSES), "too long", "n"]
    return Table("failures", "Where the score was lost", note, header, rows, label_columns=2)


def names_table(section: Section) -> Table:
    kinds = [kind for kind in section.kinds if KINDS[kind].answer == "functions"]
    columns = {kind: [kind] for kind in kinds}
    if len(kinds) > 1:
        columns[AVERAGE] = kinds
    rows: list[list[Cell]] = []
    for run in section.runs:
        for metric, title in (("score", "with CodeBLEU"), ("names_f1", "names only")):
            cells = [Score(average(run.points(metric), members)) for members in columns.values()]
            if any(cell.estimate.n for cell in cells):
                rows.append([run.label, title, *cells])
    note = sentences(
        "In percent, for the tasks that ask for functions. In the score, a rightly named function counts by its "
        "CodeBLEU, which measures how like the gold one it is; in the names-only F1 it counts in full. The gap is "
        "what copying cost.",
        INTERVALS,
    )
    header = ["run", "F1", *map(heading, columns)]
    return Table("names_f1", "Names-only F1", note, header, rows, label_columns=2)


def agents_table(section: Section) -> Table:
    rows: list[list[Cell]] = []
    for run in section.runs:
        if not run.settings.has_context:
            continue
        # Each draw is an episode of its own, which opened its own files.
        all_opened: list[Point] = []
        some_missed: list[Point] = []
        for outcome in run.scored.values():
            for draw in outcome.draws:
                if "gold_files_opened" in draw.values:
                    episodes = all_opened if draw.values["gold_files_opened"] == 1 else some_missed
                    episodes.append(Point(outcome.record, draw.values["score"]))
        for column in section.columns:
            kinds = section.kinds_of(column)
            calls = plain_average(run.points("tool_calls"), kinds)
            if math.isnan(calls):
                continue
            shares = [
                Score(average(points, kinds)) for points in (run.points("gold_files_opened"), all_opened, some_missed)
            ]
            tokens = [whole(plain_average(run.points(key), kinds)) for key in ("prompt_tokens", "completion_tokens")]
            rows.append([run.label, heading(column), *shares, number(calls, COUNT), *tokens])
    note = (
        "Gold files are those that define the gold functions; the table gives the share of them that an episode read "
        "or searched, and the F1 of the episodes that opened all of them and of the others, in percent. Tool calls "
        "and tokens are means for an episode. A dash stands where the log does not tell."
    )
    header = ["run", "task", "gold files opened", "F1, all opened", "F1, some missed"]
    header += ["tool calls", "prompt tokens", "reply tokens"]
    return Table("agents", "What the agents did", note, header, rows, label_columns=2)
