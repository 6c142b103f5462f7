"""The ways on the whole of release ladder2."""

import re
import subprocess
import sys
import time

import pytest

from lm_eval_longcode.agent.tools import Call
from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.datasets import select
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.codeladder.baselines import TreeReader
from lm_eval_longcode.suites.codeladder.reading import index_of
from lm_eval_longcode.suites.codeladder.retrieval import evidence_names, needed_lines
from lm_eval_longcode.suites.tasks import expand_tasks

pytestmark = [pytest.mark.slow, pytest.mark.network]

LIVE_EPISODES = """
from lm_eval_longcode.core.exchange import Reply
from tests.suites.test_ladder_ways import jobs_of

episodes = [job.start() for job in jobs_of("1m", context="tools")[::3][:64]]
for episode in episodes:
    episode.receive(Reply('<tool_call>{"name": "search_code", "arguments": {"pattern": "."}}</tool_call>' * 8))
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(sum(episode.record.tool_calls for episode in episodes), peak)
"""


def jobs_of(length, **options):
    options = Options.from_metadata({"lengths": length, **options})
    selections = [select(task, options) for task in expand_tasks(["codeladder"])]
    jobs = [Job(chosen.dataset, entry, chosen.setup) for chosen in selections for entry in chosen.entries()]
    return sorted(jobs, key=lambda job: job.entry.context_id)


def knowing_agent(sample, setup, reader):
    """It knows the evidence's names, but not its lines, and so reads each of its files whole."""
    yield from reader.read(name.rpartition("::")[0] for name in evidence_names(sample))
    yield sample.reference


@pytest.mark.parametrize("length", ["8k", "128k"])
def test_an_agent_that_knows_the_evidence_displays_all_of_it_within_the_default_turns(length):
    most_turns = 0
    for job in jobs_of(length, context="tools"):
        episode = job.start()
        sample, reader = episode.sample, TreeReader(job.setup)
        script = knowing_agent(sample, job.setup, reader)
        episode.receive(Reply(next(script)))
        while episode.request:
            episode.receive(Reply(script.send(episode.request.messages[-1]["content"])))
        for name in evidence_names(sample):
            definitions = index_of(sample.context).find(name)
            displayed = reader.index.files[name.rpartition("::")[0]].lines
            assert definitions, name
            assert all(displayed[n] == shown.file.lines[n] for shown in definitions for n in needed_lines(shown)), name
        assert episode.record.reply == sample.reference
        most_turns = max(most_turns, episode.record.turns)
    print("most turns:", most_turns)
    assert most_turns < job.setup.options.max_turns / 2


def test_a_search_of_a_million_tokens_is_quick():
    patterns = [r"\bfibamu\(", r"(def|fn|function) +\w+", "(?i)hash.*file|file.*hash", r"^\s*class \w+", ".", "absent"]
    slowest = 0
    for job in {job.entry.context_id: job for job in jobs_of("1m", context="tools")}.values():
        toolbox = job.setup.wording.agent.open_toolbox(job.start().sample.files)
        for pattern in patterns:
            started = time.process_time()
            result = toolbox.run(Call("search_code", {"pattern": pattern}))
            slowest = max(slowest, time.process_time() - started)
            assert re.match(r"\S+:\d+: |No line matches", result)
    print("slowest search:", slowest)
    assert slowest < 0.2


@pytest.mark.skipif(
    sys.platform != "linux", reason="It reads Linux's figure for the peak, since ru_maxrss includes the parent's."
)
def test_64_episodes_of_a_million_tokens_share_their_trees():
    printed = subprocess.run([sys.executable, "-c", LIVE_EPISODES], capture_output=True, text=True, check=True).stdout
    calls, kilobytes = map(int, printed.split())
    print("kilobytes:", kilobytes)
    assert calls == 64 * 8 and kilobytes < 2_000_000


@pytest.mark.parametrize(
    ("context", "wanted"),
    [("tools", "f6ad4c3b174a7805"), ("retrieved", "e00291dcb4ae47ea"), ("evidence", "d27d5abf66c0581f")],
)
def test_the_prompts_of_version_4_do_not_change(context, wanted):
    jobs = [job for job in jobs_of("32k", context=context, dataset="ladder1") if job.entry.question_id[-3:] < "009"]
    assert text_hash("".join(job.start().request.messages[0]["content"] for job in jobs)) == wanted
