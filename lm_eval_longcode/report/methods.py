"""The methods paragraph. It reads only a run's allow-listed settings, and says once what all runs share."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lm_eval_longcode.core.record import SCORED
from lm_eval_longcode.report.estimates import Analysis
from lm_eval_longcode.report.frame import AVERAGE
from lm_eval_longcode.report.overview import TERMS
from lm_eval_longcode.report.ranking import outcome_of
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.results.diagnosis import length_span, listed, sentences
from lm_eval_longcode.results.settings import RunSettings
from lm_eval_longcode.results.statistics import ALPHA
from lm_eval_longcode.suites import KINDS

_SAID_ELSEWHERE = ("temperature", "seed", "do_sample")  # decoding settings that the text names in its own words
_SCORES = {
    "names": "the F1 of the reply's names against the gold ones",
    "lines": "the F1 of the reply's lines against the gold ones",
    "functions": "an F1 in which each rightly named function counts by its CodeBLEU against the gold one",
    "page": "the BLEU of the reply against the gold entry",
    "probes": "its gain: the bits that a probe's target costs when the definitions' names are deranged, less its own",
}
_TRUNCATION = {  # from the weakest check
    "none": "had no check of whether the server truncated prompts",
    "usage": "had no prompt truncated, by the server's own token counts",
    "tokens": "had no prompt truncated",
}


def methods(analysis: Analysis) -> str:
    """Describe the runs, and the intervals and tests that the report holds."""
    section = analysis.section
    parts = [part for run in section.runs for part in run.parts]
    tools = f"lm-eval-longcode {_distinct(version for part in parts for version in part.plugin_versions)}"
    if harness := _distinct(part.harness_version for part in parts):
        tools += f" and lm-evaluation-harness {harness}"
    statuses = set(section.logged["status"])
    return sentences(
        f"We evaluated {section.title} (dataset hash {section.settings.dataset_hash}) with {tools}.",
        section.caveat,
        *_said_once(section, "ran with ", {run: _settings(run) for run in section.runs}),
        *_said_once(section, "", {run: list(_facts(run)) for run in section.runs}),
        "Samples that did not fit the window or ended in an error were left out." if statuses - set(SCORED) else "",
        "Replies that could not be parsed scored 0." if "unparsed" in statuses else "",
        _score(section),
        "An average is the plain mean of the tasks." if AVERAGE in section.columns else "",
        *_statistics(analysis),
    )


def _distinct(values: Iterable[object]) -> str:
    return ", ".join(sorted({str(value) for value in values if value}))


def _said_once(section: Section, verb: str, phrases: Mapping[Run, Sequence[str]]) -> Iterator[str]:
    """Yield a sentence for each set of runs, with the phrases that hold for just those; the largest sets first."""
    by_runs = defaultdict(list)
    for phrase in dict.fromkeys(phrase for own in phrases.values() for phrase in own):
        by_runs[tuple(run for run in phrases if phrase in phrases[run])].append(phrase)
    for runs in sorted(by_runs, key=len, reverse=True):
        yield f"{section.names_of(runs)} {verb}{listed(by_runs[runs])}."


def _settings(run: Run) -> list[str]:
    settings, facts, suite = run.settings, run.settings.facts, run.settings.task.kind.suite
    phrases = [
        f"prompt version {_distinct(part.prompt_version for part in run.parts)}",
        f"scorer version {_distinct(record.scorer_version for record in run.logged if record.scores) or 'none'}",
        f"the condition `{settings.condition}`" if settings.condition not in run.label else "",
    ]
    if suite.has_tools(settings.context):
        options = settings.options
        phrases.append(f"version {settings.loop_version} of the agent loop" if settings.loop_version else "")
        phrases.append(f"the {options['tool_protocol']} tool protocol with up to {options['max_turns']} turns")
    if not settings.is_baseline and not settings.is_imported:
        phrases.append(f"the {settings.backend} backend")
        if suite.has_replies:
            budgets = [facts.get("max_gen_toks") or record.max_gen_toks for record in run.logged]
            span = " to ".join(map(str, sorted({min(budgets), max(budgets)})))
            seed = settings.seed and f"seed {settings.seed}"
            phrases += [_decoding(settings), f"a reply budget of {span} tokens"]
            phrases.append(f"the seeds {listed(run.seeds)} (a sample counts with its mean)" if run.seeds[1:] else seed)
        phrases += [
            "the model's chat template" if facts.get("chat_template_applied") else "no chat template",
            {None: "", True: "thinking on", False: "thinking off"}[facts.get("enable_thinking")],
            "a system instruction" if settings.has_system_instruction else "",
            f"a window of {facts['window']} tokens" if facts.get("window") else "",
            "further settings that are not listed here" if facts.get("unlisted") else "",
        ]
    return [phrase for phrase in phrases if phrase]


def _decoding(settings: RunSettings) -> str:
    """Describe what was really sent, which may not be what was asked for."""
    facts = settings.facts
    text = "the provider's default temperature"
    if facts.get("temperature") is not None:
        text = f"sampling at temperature {facts['temperature']:g}" if facts.get("sampled") else "greedy decoding"
    details = [
        f"{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in facts.get("sent", {}).items()
        if key not in _SAID_ELSEWHERE and value not in (None, [])
    ]
    if refused := [name for name, replacement in facts.get("refused_fields", {}).items() if replacement is None]:
        details.append(f"the server refused {listed(refused)}")
    return f"{text} ({', '.join(details)})" if details else text


def _facts(run: Run) -> Iterator[str]:
    """Yield what can follow the run's name."""
    settings = run.settings
    yield _samples(run)
    if settings.is_baseline:
        yield "used no model"
        return
    if settings.is_imported:
        yield "had its replies made elsewhere and imported, so that its settings are not recorded"
    yield next(text for check, text in _TRUNCATION.items() if any(part.truncation_check == check for part in run.parts))
    served = sorted({name for part in run.parts for name in part.facts.get("served_models", ())})
    if served and served != [settings.model]:
        yield f"was named {listed(served)} by the server"
    if trained := settings.facts.get("trained_window"):
        extended = settings.facts.get("extended_window")
        scaling = f", which its rope scaling extends to {extended}" if extended else ""
        yield f"used a model trained for a window of {trained} tokens{scaling}"


def _samples(run: Run) -> str:
    parts = run.replicates[0].parts
    given, available = sum(part.given for part in parts), sum(part.available or 0 for part in parts)
    text = f"was given all {given} samples" if given == available else f"was given {given} of {available} samples"
    if any(part.available is None for part in parts):
        text = f"was given {given} samples"
    lengths = length_span(record.length for record in run.logged)
    scope = [lengths and f"at {lengths}", _distinct(part.subset for part in parts)]
    if len(run.scored) < given:
        scope.append(f"{len(run.scored)} were scored")
    return f"{text} ({'; '.join(filter(None, scope))})" if any(scope) else text


def _score(section: Section) -> str:
    titles = defaultdict(list)
    for kind in section.kinds:
        titles[_SCORES[KINDS[kind].answer]].append(KINDS[kind].title)
    forms = [f"{form} ({', '.join(names)})" if len(titles) > 1 else form for form, names in titles.items()]
    return f"A sample's score is {'; or '.join(forms)}."


def _statistics(analysis: Analysis) -> Iterator[str]:
    section, numbers = analysis.section, analysis.numbers
    if any(found.has_interval for found in numbers["main"].values()):
        cluster = "repository" if section.repos > 1 else "question" if section.pairs_questions else "context"
        shared = ", widened by any covariance of samples that share a context" if section.pairs_questions else ""
        yield f"Intervals are 95% t-intervals from a jackknife that leaves out one {cluster} at a time{shared}."
    if any(run.headline.effective_length.length for run in section.runs):
        yield f"The {section.suite.extent_title} {TERMS[section.suite.extent_title.capitalize()]}"
        yield f"Each length has {'the same' if section.pairs_questions else 'other'} questions."
    compared = [found for key, found in (numbers["paired"] | numbers["ways"]).items() if key.against]
    if tests := [found for found in compared if outcome_of(found) != "untested"]:
        signs = "" if all(found.has_interval for found in tests) else ", or sign tests where all clusters agree exactly"
        yield "Runs are compared on the samples that all of them scored."
        yield f"The tests are two-sided paired t-tests at the {ALPHA:.0%} level{signs}."
        if len(tests) > 1:
            yield "Holm's correction covers the tests of averages apart from those of single tasks."
