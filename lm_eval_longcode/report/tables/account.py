"""What became of each run's samples, and what they cost."""

from __future__ import annotations

from collections import Counter

from lm_eval_longcode.core.record import STATUSES
from lm_eval_longcode.report.outcomes import TOKEN_KEYS
from lm_eval_longcode.report.runs import Section
from lm_eval_longcode.report.tables.table import ALL, Table, heading, number
from lm_eval_longcode.results.diagnosis import is_repeated_output, was_cut_off
from lm_eval_longcode.results.headline import MISSING


def status_table(section: Section) -> Table:
    rows = []
    for run in section.runs:
        groups = {ALL: run.records}
        for kind in section.kinds:
            groups[heading(kind)] = [record for record in run.records if record.kind == kind]
        for title, records in groups.items():
            if records:
                statuses = Counter(record.status for record in records)
                numbers = [len(records), *(statuses[status] for status in STATUSES)]
                numbers += [sum(map(was_cut_off, records)), sum(map(is_repeated_output, records))]
                rows.append([run.label, title, *map(str, numbers)])
    note = (
        "Unparsed: no answer could be read, which scores 0. Too_long: the sample did not fit the window. Error: the "
        "server or the data failed. Scores leave out those two. Cut off: a reply reached its budget, and was scored "
        "as it stood. Repeated output: a reply was one character or token, over and over. Each seed and draw "
        "counts as a sample."
    )
    header = ["run", "task", "samples", *STATUSES, "cut off", "repeated output"]
    return Table("statuses", "Statuses", note, header, rows, label_columns=2)


def incident_table(section: Section) -> Table:
    rows = []
    for run in section.runs:
        counts = run.counts
        facts = [part.sent for part in run.parts]
        replies = cached = MISSING
        if all("replies" in sent for sent in facts):
            replies = str(sum(sent["replies"] for sent in facts))
            cached = str(sum(sent.get("cached_replies", 0) for sent in facts))
        # Only the logs that count replies tell a filter from another error.
        filtered = str(counts.filtered) if counts.filtered or replies != MISSING else MISSING
        numbers = [str(counts.samples), str(counts.window_full), filtered, str(counts.reasoning_only)]
        rows.append([run.label, *numbers, replies, cached])
    note = (
        "Cut short by the window: an episode's history filled the window, so its answer was asked for early. "
        "Filtered: the provider's content filter withheld the reply, which is an error. Only reasoning: the reply "
        "ended before any answer, and scores 0. From the cache: replies that came from the --use_cache file. A dash "
        "stands where the log does not tell."
    )
    header = ["run", "samples", "cut short by the window", "filtered", "only reasoning", "replies", "from the cache"]
    return Table("incidents", "Incidents", note, header, rows)


def token_table(section: Section) -> Table:
    rows = []
    for run in section.runs:
        usage = run.counts.usage
        if usage:
            prompt, cached, reply, reasoning = (usage.get(key, 0) for key in TOKEN_KEYS)
            share = number(cached / prompt) if prompt else MISSING
            rows.append([run.label, str(prompt), str(cached), share, str(reply), str(reasoning or MISSING)])
    note = (
        "Totals by the backend's own count, over all turns, draws and seeds. Cached tokens are the prompt tokens that "
        "its prompt cache served, and reasoning tokens are a part of the reply tokens. A reply from the "
        "--use_cache file counts as it did when it was made."
    )
    header = ["run", "prompt tokens", "cached tokens", "cached (%)", "reply tokens", "reasoning tokens"]
    return Table("tokens", "Tokens", note, header, rows)
