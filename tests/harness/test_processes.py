"""How `accelerate launch` shares the work. tests/backends runs two real processes."""

from collections import defaultdict

import pytest
from lm_eval.models.openai_completions import LocalChatCompletion

from lm_eval_longcode.core.options import Options
from lm_eval_longcode.harness.requests import deal
from lm_eval_longcode.harness.task import LongcodeTask
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.tasks import expand_tasks
from tests.harness.support import BASE
from tests.support.model_server import ModelServer


@pytest.mark.parametrize("groups", ["longcodeu", "graphcode", "codeladder", "codereach", "longcodeu,graphcode"])
def test_each_context_is_read_by_one_of_eight_processes_and_their_tokens_are_even(groups):
    chosen = choose(expand_tasks([groups]), Options())
    jobs = [Job(task.selection.dataset, entry, task.setup) for task in chosen for entry in task.entries]
    shares = deal(jobs, 8)
    assert sorted(index for share in shares for index in share) == list(range(len(jobs)))
    readers, loads = defaultdict(set), []
    for rank, share in enumerate(shares):
        read = {
            job.entry.context_id if job.entry.length else job.entry.id: job.tokens
            for job in map(jobs.__getitem__, share)
        }
        loads.append(sum(read.values()))
        for context in read:
            readers[context].add(rank)
    assert {len(ranks) for ranks in readers.values()} == {1}
    assert max(loads) < 1.1 * sum(loads) / 8


def test_a_process_without_a_share_sends_nothing_and_scores_nothing():
    with ModelServer(lambda payload: "No.") as server:
        lm = LocalChatCompletion.create_from_arg_string(server.args()[-1])
        lm._rank, lm._world_size, gathered = 1, 2, []
        lm.gather_object = lambda share, dst: gathered.append(share)
        task = LongcodeTask(BASE)
        task.build_all_requests(rank=1, world_size=2)
        lm.longcode_episodes(task.instances)
        task.apply_filters()
    assert gathered == [[]] and not server.payloads and not task.instances[0].filtered_resps
