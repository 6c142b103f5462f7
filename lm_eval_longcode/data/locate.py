"""From the options to a dataset and its chosen samples."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path

from lm_eval_longcode.data import recipe
from lm_eval_longcode.data.sample import Dataset, Entry
from lm_eval_longcode.data.stores import open_store
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.options import Options
from lm_eval_longcode.tasks import GRAPHCODE_KINDS, WINDOWS, Task

RELEASES = Path(__file__).parent / "releases"


def open_dataset(name: str, revision: str | None = None) -> Dataset:
    """A built-in release, a recipe or export folder, or a Hub id."""
    releases = sorted(path.name for path in RELEASES.glob("v*"))
    location = str(RELEASES / name) if name in releases else name
    folder = Path(location).expanduser()
    # A folder that is built again while this process lives is opened again.
    stamp = [(path.resolve(), path.stat().st_mtime_ns) for path in folder.glob("*.json")] if folder.is_dir() else []
    return _open(location, revision, ", ".join(releases), tuple(sorted(stamp)))


@functools.lru_cache(maxsize=8)
def _open(location: str, revision: str | None, releases: str, stamp: object) -> Dataset:
    store = open_store(location, revision, "dataset", f"a release ({releases}), ")
    if stamp and store.path(recipe.MANIFEST).exists():
        return recipe.Recipe(store.path(""))
    from lm_eval_longcode.data import export

    if export.MANIFEST in store.sizes:
        return export.Export(store)
    raise LongcodeError(
        f"{location} has neither {recipe.MANIFEST} nor {export.MANIFEST}. Give what `longcode-builder build`, `export` "
        "or `push` wrote. For the authors' data, use the official tasks and the option `official_dataset`."
    )


@functools.lru_cache(maxsize=8)
def _open_official(group: str, location: str | None, revision: str | None, repos_dir: str | None) -> Dataset:
    from lm_eval_longcode.data.official import graphcode, longcodeu

    module = graphcode if group.startswith("graphcode") else longcodeu
    location = location or module.HUB_ID
    if "@" in location and not Path(location).expanduser().exists():
        location, _, revision = location.partition("@")
    store = open_store(location, revision, "official_dataset")
    return graphcode.OfficialGraphCode(store, repos_dir) if module is graphcode else longcodeu.OfficialLongCodeU(store)


def task_dataset(task: Task, options: Options) -> Dataset:
    if not task.official:
        return open_dataset(options.dataset, options.dataset_revision)
    revision = options.dataset_revision if options.dataset == Options().dataset else None
    return _open_official(task.group, options.official_dataset, revision, options.repos_dir)


def select_entries(task: Task, options: Options) -> Iterator[Entry]:
    """The task's samples at the chosen lengths. If there is none, the error names what would work."""
    dataset = task_dataset(task, options)
    passed, found = set(), False
    for entry in dataset.entries(task.kind):
        if task.kind in GRAPHCODE_KINDS or entry.length in options.lengths:
            found = True
            yield entry
        else:
            passed.add(entry.length)
    if not found:
        lengths = f" at {', '.join(options.lengths)}; it has {', '.join(n for n in WINDOWS if n in passed)}" * bool(
            passed
        )
        others = [Task(kind, task.official).name for kind in dataset.kinds()]
        raise LongcodeError(
            f"The dataset {dataset.info.name} has no samples of {task.name}{lengths}. "
            f"The tasks that have samples: {', '.join(others) or 'none'}."
        )
