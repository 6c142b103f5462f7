"""The headline of one run on one suite, and the lines with which a run ends."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from lm_eval_longcode.core.record import SCORED, Record, all_draws
from lm_eval_longcode.core.tables import markdown
from lm_eval_longcode.results import estimates
from lm_eval_longcode.results.diagnosis import Finding, counted, diagnose, sentences, symptoms_of, tasks_and_lengths
from lm_eval_longcode.results.estimates import Extent, Point, average, sorted_lengths
from lm_eval_longcode.results.settings import RunFile, RunSettings
from lm_eval_longcode.results.sharing import published_path, read_shared
from lm_eval_longcode.suites import Suite, kinds_of
from lm_eval_longcode.suites.judging import judge, length_key, result_keys
from lm_eval_longcode.suites.kind import PERCENT
from lm_eval_longcode.suites.tasks import parse_task

_IN_SENTENCE = ("too_long", "errors", "unparsed")  # the findings that a score must never be quoted without


class Headline:
    def __init__(self, records: Iterable[Record], settings: Sequence[RunSettings]) -> None:
        """Sum up one or more records of one suite. Those that share an id, as seeds do, count once, with their mean."""
        judged = [record if record.scores else judge(record) for record in records]
        samples = defaultdict(list)
        for record in judged:
            samples[record.kind, record.id].append(record)
        points, errors = [], []
        for group in samples.values():
            if scored := [record for record in group if record.scores]:
                points.append(Point(scored[0], fmean(record.scores["score"] for record in scored)))
            elif group[0].status == "error":
                errors.append(group[0])
        self.settings = settings  # of its tasks, under each seed
        self.suite, self.official = settings[0].task.kind.suite, settings[0].task.official
        scored_kinds = {record.kind for record, _ in points}
        self.kinds = [kind.name for kind in kinds_of(self.suite) if kind.name in scored_kinds]
        self.lengths = sorted_lengths(record.length for record, _ in points)
        self.score = average(points, self.kinds, errors)  # the plain mean of those tasks, as in the harness's results
        self.effective_length = _extent(settings[0], [group[0] for group in samples.values()], points, self.kinds)
        self.coverage = fmean(draw.status in SCORED for draw in all_draws(judged))
        self.findings = diagnose(judged, settings)

    @property
    def warnings(self) -> list[Finding]:
        """The findings that the sentence does not hold."""
        return [finding for finding in self.findings if finding.code not in _IN_SENTENCE]

    @property
    def scope(self) -> str:
        """What the score rests on, such as `30 of 300 questions of callers and flow at 8k to 32k`."""
        parts = [part for part in self.settings if part.task.kind.name in self.kinds]
        totals = {part.task: part.facts.get("questions") or (part.task.official and part.available) for part in parts}
        total = sum(number or 0 for number in totals.values()) if all(totals.values()) else 0
        text = f"{self.score.n} of {total} questions" if total > self.score.n else counted(self.score.n, "question")
        text += tasks_and_lengths(self.suite, self.kinds, self.lengths)
        return "; ".join(filter(None, [text, *dict.fromkeys(part.subset for part in parts)]))

    def sentence(self, model: str) -> str:
        """Return what a model card can paste."""
        first = self.settings[0]
        title = f"{self.suite.title}'s official data" if self.official else self.suite.title
        data = [
            f"dataset {first.dataset_name}, hash {first.dataset_hash}",
            first.condition,
            self.score.n and self.scope,
        ]
        opening = f"On {title} ({'; '.join(part for part in data if part)}), {model}"
        return sentences(
            f"{opening} {self._score_words()}." if self.score.n else f"{opening} has no score.",
            self.length_sentence,
            f"Its coverage is {PERCENT.write(self.coverage)}%." if self.coverage < 1 else "",
            *(finding.text for finding in self.findings if finding.code in _IN_SENTENCE),
            self.error_range,
            "" if self.official else rebuild_sentence(self.suite),
        )

    def _score_words(self) -> str:
        unit = self.suite.unit
        low, high = map(unit.write, self.score.interval(unit.lowest, unit.highest))
        interval = f"95% interval {low} to {high}" if self.score.has_interval else "the samples give no interval"
        value = f"{unit.write(self.score.mean)} {unit.symbol}".replace(" %", "%")
        return f"scores {value} ({self.suite.metric_title}; {interval})"

    @property
    def length_sentence(self) -> str:
        """The effective length or the reach, or why there is none. Empty for a suite without lengths."""
        found, name = self.effective_length, self.suite.extent_title
        if found.length is None:
            return found.remark and f"{name.capitalize()} was not measured: {found.remark}."
        remarks = "; ".join(filter(None, [found.interval and f"95% interval {found.interval}", found.remark]))
        return f"Its {name} is {found.text}{remarks and f' ({remarks})'}."

    @property
    def error_range(self) -> str:
        if not self.score.bounds or self.suite.unit != PERCENT:  # Bits have no bounds.
            return ""
        low, high = map(PERCENT.write, self.score.bounds)
        return f"Had the errors been scored, the score would lie between {low} and {high}."


def rebuild_sentence(suite: Suite) -> str:
    """Say that a suite's own datasets are not its paper's. Empty for a suite that has no paper."""
    return suite.rebuilds and f"The data is a rebuild of {suite.rebuilds}, so its scores are not the paper's."


def _extent(settings: RunSettings, asked: Sequence[Record], points: Sequence[Point], kinds: Sequence[str]) -> Extent:
    """Return the effective length against the shortest length that was asked, or the reach; or why there is none."""
    lengths = sorted_lengths(record.length for record in asked)
    if not lengths or not kinds:
        return Extent()
    if settings.context != "full":
        return Extent(remark="the run did not read the whole context")
    if len(lengths) == 1:
        return Extent(remark=f"only {lengths[0]} was run")
    if points[0].record.probes:
        return estimates.reach(points, kinds)
    base = lengths[0]
    scored = Counter((record.kind, record.length) for record, _ in points)
    usable = estimates.reliable_lengths(Counter((record.kind, record.length) for record in asked), scored, kinds)
    if base not in usable:
        return Extent(remark=f"too few samples at {base}")
    at_base = [Point(record, value - chance(record.kind, base)) for record, value in points if record.length == base]
    if doubt := estimates.doubt_about(average(at_base, kinds), base, "score", "chance"):
        return Extent(remark=doubt)
    found = estimates.effective_length(points, kinds, usable)
    failing = [record for record, _ in points if record.length == found.first_failing]
    if 2 * sum("repeated" in symptoms_of(record) for record in failing) > len(failing):
        return Extent(remark=f"most replies at {found.first_failing} are repeated output")
    remarks = [found.remark]
    if found.length and base != settings.task.kind.suite.default_lengths[0]:
        remarks.append(f"against {base}")
    if found.length == usable[-1] != lengths[-1]:
        remarks.append("longer not scored")
    return found._replace(remark="; ".join(filter(None, remarks)))


def chance(kind: str, length: str) -> float:
    """Return what a reply scores that just lists the code's items, as the published baseline `everything` does."""
    return _chance_scores().get((kind, length), 0.0)


@functools.cache
def _chance_scores() -> dict[tuple[str, str | None], float]:
    scores = defaultdict(list)
    for run in read_shared(published_path("published:everything")) or ():
        for record in (record for records in run.records.values() for record in records if record.scores):
            scores[record.kind, record.length].append(record.scores["score"])
    return {cell: fmean(values) for cell, values in scores.items()}


def headlines_of(run: RunFile) -> list[Headline]:
    """Return a headline for each suite of a run. Tasks that differ in their data or condition get their own."""
    groups: defaultdict[tuple[str, str], dict[str, RunSettings]] = defaultdict(dict)
    for task, records in run.records.items():
        if records:
            settings = run.settings(task)
            groups[settings.task.group, settings.identity][task] = settings
    return [
        Headline([record for task in tasks for record in run.records[task]], list(tasks.values()))
        for tasks in groups.values()
    ]


def closing_lines(run: RunFile, with_tokens: bool = True) -> str:
    """Return what the terminal says of a finished run: its results, the headlines, what befell each, and the tokens."""
    blocks = list(_grids(run))
    for found in headlines_of(run):
        first = found.settings[0]
        notes = [finding.advice if finding.code in _IN_SENTENCE else str(finding) for finding in found.findings]
        name = f"{first.model} (baseline)" if first.is_baseline else first.model
        blocks.append("\n- ".join([found.sentence(name), *notes]))
    return "\n\n".join(filter(None, [*blocks, _tokens_line(run) if with_tokens else ""]))


def _grids(run: RunFile) -> Iterator[str]:
    """Yield a table for each suite, with a row for each task and a column for each key that has a value."""
    table = run.results.get("results", {})
    tasks = {name: parse_task(run.facts(name)["task"]) for name in run.records if name in table}
    for group in dict.fromkeys(task.group for task in tasks.values()):
        names = [name for name, task in tasks.items() if task.group == group]
        task, suite = tasks[names[0]], tasks[names[0]].kind.suite
        names += [group] if group in table and len(names) > 1 else []
        # Of several filters, the first stands here, as it does in the logs.
        rows = {name: {key.partition(",")[0]: cell for key, cell in reversed(table[name].items())} for name in names}
        titles = {suite.main_key: suite.main_key}
        titles |= {length_key(suite, length): length for length in suite.possible_lengths}
        titles |= {key: key for key in result_keys(task) if key not in titles and key != "score"}
        keys = [key for key in titles if any(key in row for row in rows.values())]
        cells = [[name, *(f"{row[key]:.3f}" if key in row else "-" for key in keys)] for name, row in rows.items()]
        yield markdown([group, *(titles[key] for key in keys)], cells).rstrip()


def _tokens_line(run: RunFile) -> str:
    usage: Counter[str] = Counter()
    for draw in all_draws(record for records in run.records.values() for record in records):
        usage.update(draw.usage)
    replies, cached, cost = (
        sum(run.facts(task).get(key, 0) for task in run.records) for key in ("replies", "cached_replies", "cost")
    )
    line = ""
    if usage["prompt_tokens"]:
        line = f"Tokens: {usage['prompt_tokens']:,} in prompts, of which {usage['cached_tokens']:,} were cached"
        if usage["cache_write_tokens"]:
            line += f" and {usage['cache_write_tokens']:,} written to the prompt cache"
        line += f"; {usage['completion_tokens']:,} in replies"
        line += f", of which {usage['reasoning_tokens']:,} were reasoning." if usage["reasoning_tokens"] else "."
    return sentences(
        line,
        f"{cached} of {replies} replies came from the cache file, and cost nothing now." if cached else "",
        f"At the given prices this run spent {cost:.2f}." if cost else "",
    )
