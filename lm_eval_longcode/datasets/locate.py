"""Opens a dataset by what the user calls it."""

import functools
import importlib
from pathlib import Path

from lm_eval_longcode.datasets import recipe
from lm_eval_longcode.datasets.dataset import EXPORT, RECIPE, Dataset
from lm_eval_longcode.datasets.stores import open_store
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites.releases import RELEASES


def open_dataset(name: str, revision: str | None = None) -> Dataset:
    """Open a built-in release, a recipe or export folder, or a Hub id."""
    location = _release_folder(name) if name in RELEASES else name
    folder = Path(location).expanduser()
    # A folder that is built again while this process lives is opened again.
    stamp = [(path.resolve(), path.stat().st_mtime_ns) for path in folder.glob("*.json")] if folder.is_dir() else []
    return _open(location, revision, tuple(sorted(stamp)))


def _release_folder(name: str) -> str:
    built_in = RELEASES[name].folder
    own = Path(name)
    holds_dataset = any((own / form.manifest).is_file() for form in (RECIPE, EXPORT))
    if holds_dataset and own.resolve() != built_in.resolve():
        raise LongcodeError(
            f"{name} is both a built-in release and a dataset in the current folder. For yours, give the dataset as "
            f"./{name}. For the release, run from another folder, or rename yours."
        )
    return str(built_in)


@functools.lru_cache(maxsize=8)
def _open(location: str, revision: str | None, stamp: object) -> Dataset:
    store = open_store(location, revision, "dataset", f"a release ({', '.join(RELEASES.names())}), ")
    if stamp and store.path(RECIPE.manifest).exists():
        return recipe.Recipe(store.path(""))
    if EXPORT.manifest in store.sizes:
        from lm_eval_longcode.datasets.export import Export  # pyarrow is slow to import

        return Export(store)
    raise LongcodeError(
        f"{location} has neither {RECIPE.manifest} nor {EXPORT.manifest}. Give what `longcode-builder build`, `export` "
        "or `push` wrote. For the authors' data, use the official tasks and the option `official_dataset`."
    )


@functools.lru_cache(maxsize=8)
def open_official(suite: str, location: str | None, revision: str | None, repos_dir: str | None) -> Dataset:
    """Open the data that a suite's authors published: a folder, a Hub id, or `ORG/NAME@REVISION`."""
    official = importlib.import_module(f"lm_eval_longcode.suites.{suite}.official")
    location = location or official.HUB_ID
    if "@" in location and not Path(location).expanduser().exists():
        location, _, revision = location.partition("@")
    dataset: Dataset = official.open_dataset(open_store(location, revision, "official_dataset"), repos_dir)
    return dataset
