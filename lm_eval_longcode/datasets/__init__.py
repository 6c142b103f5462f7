"""Datasets: recipes, exports and the authors' official files, all read as `Sample`s."""

from lm_eval_longcode.core.sample import DatasetInfo, Entry, Sample
from lm_eval_longcode.datasets.dataset import Dataset
from lm_eval_longcode.datasets.locate import open_dataset
from lm_eval_longcode.datasets.selection import Selection, select

__all__ = ["Dataset", "DatasetInfo", "Entry", "Sample", "Selection", "open_dataset", "select"]
