"""Jobs that need no download, and a backend that replies from a script."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

from lm_eval_longcode.backends.base import WaveSize
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.runner.choosing import choose
from lm_eval_longcode.suites.tasks import expand_tasks

STORED_V1 = str(Path(__file__).parent.parent / "stored/format_1/recipe")
STORED = ["--tasks", "longcodeu", "--metadata", json.dumps({"dataset": STORED_V1})]  # 8 samples, for `lm_eval`


def stored_jobs(count, tasks="longcodeu_cu_sa", budget=None, **options):
    """Return so many jobs, of the same few stored samples."""
    chosen = choose(expand_tasks([tasks]), Options.from_metadata({"dataset": STORED_V1, **options}))
    samples = itertools.cycle((task, entry) for task in chosen for entry in task.entries)
    jobs = [task.job(entry) for task, entry in itertools.islice(samples, count)]
    return [replace(job, setup=replace(job.setup, budget=budget)) for job in jobs]


class Scripted:
    wave_size = WaveSize()
    window = trained_window = extended_window = None
    run_seed, adds_special_tokens = 1, True

    def __init__(self, replies):
        self.replies, self.asked, self.warnings = iter(replies), 0, []
        self.warn = self.warnings.append

    def generate(self, requests):
        for index in range(len(requests)):
            self.asked += 1
            yield index, next(self.replies)

    def cache_advice(self):
        return "Advice."

    def identity(self):
        return {}

    def keyed_decoding(self, decoding):
        return decoding

    def is_sampled(self, decoding, refused):
        return True

    def recheck(self, request, saved):
        return saved
