"""The JSON file that names a recipe or an export, and the version of its format."""

from __future__ import annotations

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from lm_eval_longcode.data.sample import DatasetInfo
from lm_eval_longcode.errors import LongcodeError


def write_manifest(path: Path, form: str, version: int, info: DatasetInfo, **more: Any) -> None:
    manifest = {"format": form, "format_version": version, **asdict(info), **more}
    path.write_bytes((json.dumps(manifest, indent=1) + "\n").encode())


def read_manifest(path: Path, form: str, newest: int) -> tuple[DatasetInfo, dict[str, Any]]:
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != form:
            raise ValueError(manifest["format"])
        if manifest["format_version"] > newest:
            raise LongcodeError(
                f"{path} has format version {manifest['format_version']}, and this version of lm-eval-longcode "
                f"reads up to {newest}. Upgrade it."
            )
        return DatasetInfo(**{field.name: manifest[field.name] for field in fields(DatasetInfo)}), manifest
    except (ValueError, KeyError, TypeError) as error:
        raise LongcodeError(f"{path} is damaged, or is no {form} file. Copy or build the dataset again.") from error
