"""The sentences of the methods paragraph that say how each run was made. What all share is said once."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lm_eval_longcode.core.record import SCORED
from lm_eval_longcode.report.runs import Run, Section
from lm_eval_longcode.report.settings import RunSettings
from lm_eval_longcode.results.diagnosis import counted, length_span, listed

_SAID_ELSEWHERE = ("temperature", "seed", "do_sample")  # decoding settings that the sentence names in its own words


def distinct(values: Iterable[str | None]) -> str:
    return ", ".join(sorted({value for value in values if value}))


def run_sentences(section: Section) -> Iterator[str]:
    live = [run for run in section.runs if not run.settings.is_baseline and not run.settings.is_imported]
    yield from _settings_sentences(section, live)
    if baselines := [run.label for run in section.runs if run.settings.is_baseline]:
        yield f"{listed(baselines)} {'uses' if len(baselines) == 1 else 'use'} no model."
    if imported := [run.label for run in section.runs if run.settings.is_imported]:
        yield f"The replies of {listed(imported)} were made elsewhere and imported, so their settings are not recorded."
    labels = defaultdict(list)
    for run in section.runs:
        for fact in _facts(run):
            labels[fact].append(run.label)
    for fact, names in labels.items():
        if len(names) == 1:
            yield f"{names[0]} {fact}."
        else:
            yield f"Each {'run' if len(names) == len(section.runs) else f'of {listed(names)}'} {fact}."


def _settings_sentences(section: Section, runs: Sequence[Run]) -> Iterator[str]:
    if not runs:
        return
    settings = {run: _settings(section, run) for run in runs}
    shared = [phrase for phrase in settings[runs[0]] if all(phrase in settings[run] for run in runs)]
    if shared:
        yield f"{listed([run.label for run in runs])} ran with {listed(shared)}."
    labels = defaultdict(list)
    for run in runs:
        if own := [phrase for phrase in settings[run] if phrase not in shared]:
            labels[listed(own)].append(run.label)
    for phrases, names in labels.items():
        yield f"{listed(names)} had {phrases}."


def _settings(section: Section, run: Run) -> list[str]:
    settings = run.settings
    sent = run.settings.sent
    phrases = [f"the {settings.backend} backend"]
    if not section.suite.is_likelihood:
        phrases += [distinct(_decoding(part) for part in run.parts), _seeds(run), _budget(run)]
    phrases.append("the model's chat template" if sent.get("chat_template_applied") else "no chat template")
    if sent.get("enable_thinking") is not None:
        phrases.append("thinking on" if sent["enable_thinking"] else "thinking off")
    if settings.has_system_instruction:
        phrases.append("a system instruction")
    if sent.get("window"):
        phrases.append(f"a window of {sent['window']} tokens")
    if settings.context == "tools" or (section.suite.is_agent and settings.has_context):
        phrases.append(
            f"the {settings.options['tool_protocol']} tool protocol with up to {settings.options['max_turns']} turns"
        )
    return [phrase for phrase in phrases if phrase]


def _decoding(settings: RunSettings) -> str:
    """Describe what was really sent, which may not be what was asked for."""
    sent = settings.sent
    temperature = sent.get("temperature")
    if temperature is None:
        text = "the provider's default temperature"
    elif sent.get("sampled"):
        text = f"sampling at temperature {temperature:g}"
    else:
        text = "greedy decoding"
    details = [
        f"{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in sent.get("sent", {}).items()
        if key not in _SAID_ELSEWHERE and value not in (None, [])
    ]
    if refused := [name for name, replacement in sent.get("refused_fields", {}).items() if replacement is None]:
        details.append(f"the server refused {listed(refused)}")
    return f"{text} ({', '.join(details)})" if details else text


def _seeds(run: Run) -> str:
    seeds = [replicate.settings.seed for replicate in run.replicates if replicate.settings.seed]
    if len(seeds) > 1:
        return f"the seeds {listed(seeds)} (a sample counts with its mean)"
    return f"seed {seeds[0]}" if seeds else ""


def _budget(run: Run) -> str:
    given = {part.sent.get("max_gen_toks") for part in run.parts}
    budgets = {budget for budget in given if budget}
    if not all(given):
        budgets |= {record.max_gen_toks for record in run.asked}
    if len(budgets) == 1:
        return f"a reply budget of {min(budgets)} tokens"
    return f"reply budgets of {min(budgets)} to {max(budgets)} tokens"


def _facts(run: Run) -> Iterator[str]:
    """Yield what can follow the run's name."""
    settings = run.settings
    sent = run.settings.sent
    if settings.condition not in run.label:
        yield f"ran under the condition: {settings.condition}"
    served = sorted({name for record in run.records for name in record.served_models})
    if served and served != [settings.model]:
        yield f"was named {listed(served)} by the server"
    if trained := sent.get("trained_window"):
        text = f"used a model trained for a window of {trained} tokens"
        if extended := sent.get("extended_window"):
            text += f", which its rope scaling extends to {extended}"
        if past := sum(record.past_trained_window and record.status in SCORED for record in run.records):
            text += f", and was scored beyond that in {counted(past, 'sample')}"
        yield text
    yield _samples(run)


def _samples(run: Run) -> str:
    parts = run.replicates[0].parts
    given = sum(part.given for part in parts)
    sizes = {(part.given, part.available) for part in parts}
    if any(part.available is None for part in parts):
        text = f"was given {given} samples (--limit {distinct(f'{p.limit:g}' for p in parts if p.limit)})"
    elif all(part.given == part.available for part in parts):
        text = f"was given all {given} samples"
    elif len(sizes) == 1 and len({part.task for part in parts}) == len(parts):
        text = f"was given {parts[0].given} of {parts[0].available} samples"
        text += " of each task" if len(parts) > 1 else ""
    else:
        text = f"was given {given} of {sum(part.available or 0 for part in parts)} samples"
    lengths = length_span(record.length for record in run.asked)
    scope = [f"at {lengths}" if lengths else "", distinct(part.subset for part in parts)]
    if any(scope):
        text += f" ({'; '.join(filter(None, scope))})"
    if run.headline.coverage == 1:
        return f"{text}, and all were scored"
    return f"{text}, and {len(run.scored)} were scored (coverage {run.headline.coverage:.1%})"
