"""Plays a baseline through the same episodes as a model. Baselines show where a task can be gamed."""

from dataclasses import replace

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.core.tokens import CHARACTERS_PER_TOKEN
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.judging import judge
from lm_eval_longcode.suites.kind import Script


def baseline_names() -> list[str]:
    return list(dict.fromkeys(["oracle", "empty", *(name for kind in KINDS for name in kind.baselines)]))


def has_baseline(kind: Kind, name: str, context: str = "full") -> bool:
    own = kind.tool_baselines if context == "tools" else kind.baselines
    return kind.suite.has_replies and name in ("oracle", "empty", *own)


def _script(name: str, sample: Sample, setup: Setup) -> Script:
    """Yield the baseline's replies, and then empty ones."""
    baseline = KINDS[sample.entry.kind].baselines.get(name)
    if name == "oracle":
        yield sample.reference
    elif baseline:
        if setup.options.context == "none":
            sample = replace(sample, context="", files={})
        replies = baseline(sample, setup)
        if isinstance(replies, str):
            yield replies
        else:
            yield from replies
    while True:
        yield ""


def play(name: str, job: Job) -> Record:
    """Return the judged record of a baseline's episode. All but the oracle are held to the reply budget."""
    episode = job.try_start()
    if episode is None:
        return job.record
    script = _script(name, episode.sample, job.setup)
    text = next(script)
    while request := episode.request:
        room = len(text) if name == "oracle" else request.max_tokens * CHARACTERS_PER_TOKEN
        episode.receive(Reply(text[:room], "length" if len(text) > room else "stop"))
        if episode.request:
            text = script.send(episode.request.messages[-1]["content"] or "")
    job.finish(episode)
    return judge(job.record)
