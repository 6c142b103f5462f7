"""Readers for the datasets that the two benchmarks' authors published."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from lm_eval_longcode.datasets.dataset import Dataset
from lm_eval_longcode.datasets.official import graphcode, longcodeu
from lm_eval_longcode.datasets.stores import Store


class Reader(NamedTuple):
    hub_id: str
    open: Callable[[Store, str | None], Dataset]  # from its files, and the option `repos_dir`


READERS = {
    "longcodeu": Reader(longcodeu.HUB_ID, lambda store, repos_dir: longcodeu.OfficialLongCodeU(store)),
    "graphcode": Reader(graphcode.HUB_ID, graphcode.OfficialGraphCode),
}
