"""A whole build: pin the sources, make each suite's samples, write the recipe and check it."""

from __future__ import annotations

import functools
import json
import lzma
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from dataset_builder.account import Account, make_account, server_versions
from dataset_builder.core.fingerprint import closure_hash, library_versions, model_hash
from dataset_builder.core.messages import listed
from dataset_builder.core.output import check_output, replacing
from dataset_builder.core.reference import reference_fault
from dataset_builder.core.rules import RULES
from dataset_builder.core.settings import Settings
from dataset_builder.core.stages import cached
from dataset_builder.sources.gathering import check_imports, gather
from dataset_builder.sources.project import Project
from dataset_builder.sources.specs import Spec
from dataset_builder.suite import BuilderSuite, Part
from dataset_builder.suites import suites_of
from lm_eval_longcode.core.hashing import tree_hash
from lm_eval_longcode.core.sample import DatasetInfo
from lm_eval_longcode.datasets import recipe
from lm_eval_longcode.datasets.dataset import RECIPE, write_manifest
from lm_eval_longcode.datasets.trees import write_tree
from lm_eval_longcode.errors import LongcodeError

_OWN = (RECIPE.manifest, recipe.ROWS, recipe.SNAPSHOTS)


class Built(NamedTuple):
    info: DatasetInfo
    account: Account


def build(specs: Sequence[Spec], settings: Settings, out: Path, name: str, created_after: str | None = None) -> Built:
    check_output(out, RECIPE.manifest, _OWN)
    suites = suites_of(settings.kinds)
    for suite in suites:
        suite.check_lengths(settings)
    gathered = gather(specs, created_after)
    projects = [_readable_part(p, suites) for p in gathered if any(suite.can_use(p) for suite in suites)]
    own_imports = check_imports(projects)
    parts: dict[str, Part] = {}
    for suite in suites:
        if usable := [project for project in gathered if suite.can_use(project)]:
            parts[suite.name] = _build_part(suite, usable, suite.narrow(settings))
    samples = [row for part in parts.values() for row in part["samples"]]
    if not samples:
        raise LongcodeError("These sources give no sample." + "".join(_why_empty(s, gathered, parts) for s in suites))

    tables = {table: rows for part in parts.values() for table, rows in part["tables"].items()}
    data = json.dumps(tables | {"samples": samples}, sort_keys=True, separators=(",", ":")).encode()
    shown = [p for p in gathered if any(p.source.name in part["sources"] for part in parts.values())]
    account = make_account(settings, created_after, projects, own_imports, parts)
    info = DatasetInfo(name, recipe.dataset_hash(data), RULES.name, [p.source for p in shown], account)
    with replacing(out, RECIPE.manifest, _OWN) as draft:
        (draft / recipe.ROWS).write_bytes(lzma.compress(data))
        for project in shown:
            if not project.source.filename:
                _write_snapshot(project.files(), draft / recipe.SNAPSHOTS / f"{project.source.sha256}.zip")
        write_manifest(draft / RECIPE.manifest, RECIPE, info)
        _check_recipe(draft)
    return Built(info, account)


def _readable_part(project: Project, suites: Sequence[BuilderSuite]) -> Project:
    """Return the project with only the languages that these suites read, so that no other's server is needed."""
    using = [suite for suite in suites if suite.can_use(project)]
    code = {name: tree for name, tree in project.code.items() if any(suite.reads(name) for suite in using)}
    return replace(project, code=code)


def _build_part(suite: BuilderSuite, projects: Sequence[Project], settings: Settings) -> Part:
    if not suite.is_cacheable(settings):
        return suite.build(projects, settings)
    code = closure_hash(suite.build.__module__, "dataset_builder.languages")
    inputs = [
        [asdict(p.source), tree_hash(p.files()), [(tree_hash(t.config), t.folder_name) for t in p.code.values()]]
        for p in projects
    ]
    servers = server_versions([_readable_part(project, [suite]) for project in projects])
    models = [model_hash(name) for name in (settings.tokenizer, *settings.embedders)]
    key = [code, sys.version_info[:2], library_versions(), servers, models, asdict(settings), inputs]
    part: Part = cached(suite.name, key, functools.partial(suite.build, projects, settings))
    return part


def _why_empty(suite: BuilderSuite, projects: Sequence[Project], parts: Mapping[str, Part]) -> str:
    if all(project.only not in (None, suite.name) for project in projects):
        return f"\nEvery source has an only= that keeps it out of {suite.name}."
    dropped = parts[suite.name]["dropped"] if suite.name in parts else {}
    reasons = [f"{count} dropped: {reason}" for reason, count in sorted(dropped.items(), key=lambda x: -x[1]) if count]
    return f"\n{suite.needs}{listed(reasons)}"


def _write_snapshot(files: Mapping[str, str], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    # The BOM overrules a coding line that no longer holds.
    write_tree({name: text.encode("utf-8-sig") for name, text in files.items()}, path)


def _check_recipe(folder: Path) -> None:
    """Read every sample back as a run will, and score its reference reply."""
    dataset = recipe.Recipe(folder)
    entries = [entry for kind in dataset.kinds() for entry in dataset.entries(kind)]
    entries.sort(key=lambda entry: entry.context_id)  # Each context is then rendered once.
    faults = []
    for entry in tqdm(entries, "Checking", unit="sample", leave=False, disable=None):
        if fault := reference_fault(dataset.load(entry)):
            faults.append(f"{entry.id} of {entry.repo}: {fault}")
    if faults:
        raise LongcodeError(
            f"Nothing was written, because these samples could not be scored:{listed(faults)}\n"
            "This is a fault of the builder. Until it is fixed, leave their sources or their tasks out."
        )
