"""Plays a baseline through the same episodes as a model."""

from __future__ import annotations

from dataclasses import replace

from lm_eval_longcode.agent.episodes import Setup, start
from lm_eval_longcode.agent.exchange import Reply
from lm_eval_longcode.baselines import graphcode, longcodeu
from lm_eval_longcode.data.sample import Sample
from lm_eval_longcode.records import Record, judge
from lm_eval_longcode.tasks import GRAPHCODE_KINDS
from lm_eval_longcode.tokens import CHARACTERS_PER_TOKEN


def _script(name: str, sample: Sample, setup: Setup) -> graphcode.Script:
    is_agent = sample.entry.kind in GRAPHCODE_KINDS
    if setup.options.context == "none":
        sample = replace(sample, context="", files={})
    if name == "lexical" and is_agent:
        yield from graphcode.lexical(sample, setup.options.max_turns if sample.files else 1)
    elif name in ("oracle", "empty"):
        yield sample.reference if name == "oracle" else ""
    else:
        yield getattr(graphcode if is_agent else longcodeu, name)(sample)
    while True:
        yield ""


def play(name: str, sample: Sample, setup: Setup) -> Record:
    episode, script = start(sample, setup), _script(name, sample, setup)
    text = next(script)
    while request := episode.request:
        room = len(text) if name == "oracle" else request.max_tokens * CHARACTERS_PER_TOKEN
        episode.receive(Reply(text[:room], "length" if len(text) > room else "stop"))
        if episode.request:
            text = script.send(episode.request.messages[-1]["content"])
    return judge(episode.record)
