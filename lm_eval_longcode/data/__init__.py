"""Datasets: recipes, exports and the authors' official files, all read as `Sample`s."""

from lm_eval_longcode.data.locate import open_dataset, select_entries, task_dataset
from lm_eval_longcode.data.sample import Dataset, DatasetInfo, Entry, Sample

__all__ = ["Dataset", "DatasetInfo", "Entry", "Sample", "open_dataset", "select_entries", "task_dataset"]
