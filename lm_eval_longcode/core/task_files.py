"""Where our task definitions lie, and the defaults that they state."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def yaml_folder() -> Path:
    """Return the folder of our tasks. An install has it inside the package, and a clone beside it.

    Python that is started in a clone imports the clone's package, whatever is installed.
    """
    package = Path(__file__).parent.parent
    installed = package / "task_yamls"
    return installed if installed.is_dir() else package.parent / "task_yamls"


@functools.cache
def suite_defaults(suite: str) -> Mapping[str, Any]:
    """Return the options under `metadata:` in the file that a suite's tasks include."""
    import yaml

    return dict(yaml.safe_load((yaml_folder() / suite / f"_{suite}_yaml").read_bytes())["metadata"])
