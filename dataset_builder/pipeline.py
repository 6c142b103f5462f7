"""A whole build: pin the sources, make each suite's samples, write the recipe with an account of it, and check it."""

import json
import lzma
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

import lm_eval_longcode
from dataset_builder.output import check_output, listed, replacing
from dataset_builder.settings import Settings
from dataset_builder.sources import check_imports, gather
from dataset_builder.sources.selection import Project
from dataset_builder.sources.specs import Spec
from dataset_builder.suites import BUILDER_SUITES, suite_of, suites_of
from dataset_builder.suites.suite import BuilderSuite, Part, reference_fault
from lm_eval_longcode.core.sample import WINDOWS, DatasetInfo
from lm_eval_longcode.datasets import recipe
from lm_eval_longcode.datasets.dataset import RECIPE, write_manifest
from lm_eval_longcode.datasets.trees import write_tree
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.releases import NEWEST
from lm_eval_longcode.suites.tasks import expand_tasks, parse_task, task_name

_OWN = (RECIPE.manifest, recipe.ROWS, recipe.SNAPSHOTS)


def chosen_kinds(arguments: Sequence[str]) -> tuple[str, ...]:
    """Return the kinds of task that `--tasks` names, by task, by group or by the kind's own name."""
    names = ",".join(arguments).split(",")
    tasks = expand_tasks(task_name(name) if name in KINDS else name for name in names)
    if any(task.official for task in tasks):
        raise LongcodeError(
            "The official tasks read their authors' data, and are not built. Leave them out of --tasks."
        )
    if not tasks:
        raise LongcodeError(f"--tasks is empty. Give tasks, or groups: {', '.join(BUILDER_SUITES.names())}.")
    return tuple(kind.name for kind in KINDS if any(task.kind is kind for task in tasks))


def build(
    specs: Sequence[Spec], settings: Settings, out: Path, name: str, created_after: str | None = None
) -> DatasetInfo:
    check_output(out, RECIPE.manifest, _OWN)
    suites = suites_of(settings.kinds)
    for suite in suites:
        suite.check_lengths(settings)
    wanted = [spec for spec in specs if spec.only in (None, *(suite.name for suite in suites))]
    if not wanted:
        raise LongcodeError("Every source has an only= that keeps it out of these tasks. Give other --tasks.")
    gathered = gather(wanted, created_after)
    projects = [_readable_part(p, suites) for p in gathered if any(suite.can_use(p) for suite in suites)]
    own_imports = check_imports(projects)
    parts: dict[str, Part] = {}
    for suite in suites:
        if usable := [project for project in gathered if suite.can_use(project)]:
            parts[suite.name] = suite.build(usable, suite.narrow(settings))
    samples = [row for part in parts.values() for row in part.samples]
    if not samples:
        raise LongcodeError("These sources give no sample." + "".join(_why_empty(s, parts) for s in suites))

    tables = {table: rows for part in parts.values() for table, rows in part.tables.items()}
    data = json.dumps(tables | {"samples": samples}, sort_keys=True, separators=(",", ":")).encode()
    shown = [p for p in gathered if any(p.source.name in part.sources for part in parts.values())]
    account = _account(projects, parts, settings.kinds) | {"own_imports": own_imports}
    account["settings"] = _recorded_settings(settings) | {"created_after": created_after}
    info = DatasetInfo(name, recipe.dataset_hash(data), NEWEST.name, [p.source for p in shown], account)
    with replacing(out, RECIPE.manifest, _OWN) as draft:
        (draft / recipe.ROWS).write_bytes(lzma.compress(data))
        for project in shown:
            if not project.source.filename:
                _write_snapshot(project.files(), draft / recipe.SNAPSHOTS / f"{project.source.sha256}.zip")
        write_manifest(draft / RECIPE.manifest, RECIPE, info)
        _check_recipe(draft)
    return info


def _account(projects: Sequence[Project], parts: Mapping[str, Part], kinds: Sequence[str]) -> dict[str, Any]:
    """Return what a manifest records of its build. Samples are counted by task, and by length or else by language."""
    counts: dict[str, Counter[str]] = {task_name(kind): Counter() for kind in kinds}
    for row in (row for part in parts.values() for row in part.samples):
        counts[task_name(row["kind"])][row["length"] or row["language"]] += 1
    servers = {tree.language.server for project in projects for tree in project.code.values()}
    return {
        "builder": lm_eval_longcode.__version__,
        "language_servers": sorted(server.version() for server in servers),
        "samples": {task: dict(cells) for task, cells in counts.items()},
        "skipped_files": {project.source.name: dict(sorted((+project.skipped).items())) for project in projects},
        "uncommitted_files": {project.source.name: project.uncommitted for project in projects if project.uncommitted},
        "dropped": {name: dict(sorted(part.dropped.items())) for name, part in parts.items()},
        "shortfalls": {name: part.shortfalls for name, part in parts.items() if part.shortfalls},
    }


def _recorded_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings as used, with a model that was given as a folder known by its last name alone."""

    def public(model: str) -> str:
        return Path(model).name if Path(model).is_absolute() else model

    narrowed = [suite.narrow(settings) for suite in suites_of(settings.kinds)]
    return asdict(settings) | {
        "lengths": list(dict.fromkeys(length for used in narrowed for length in used.lengths)),
        "samples": next((used.samples for used in narrowed if used.samples), 0),
        "tokenizer": public(settings.tokenizer),
        "embedders": [public(embedder) for embedder in settings.embedders],
    }


def summary_lines(account: Mapping[str, Any], settings: Settings) -> Iterator[str]:
    skipped: Counter[str] = Counter()
    for reasons in account["skipped_files"].values():
        skipped.update(reasons)
    yield from _counts("Skipped files", skipped)
    for name, reasons in account["dropped"].items():
        yield from _counts(f"Dropped in {name}", reasons)
    yield "Imports of a source's own functions and classes that resolved:"
    for name, counts in account["own_imports"].items():
        share = f"{counts['resolved'] / counts['total']:.1%}" if counts["total"] else "-"
        yield f"{share:>8}  {name} ({counts['resolved']} of {counts['total']})"
    yield "Samples:"
    short_kinds = []
    for kind in settings.kinds:
        suite, cells = suite_of(kind), account["samples"][task_name(kind)]
        wanted = suite.wanted(suite.narrow(settings))
        shown = {length: 0 for length in wanted if length} | cells
        line = f"  {task_name(kind):<26} " + "  ".join(f"{cell}: {count}" for cell, count in shown.items())
        shortfall = sum(wanted.values()) - sum(cells.values())
        if shortfall > 0:
            short_kinds.append(kind)
            line += f"  (short by {shortfall})"
        yield line
    for suite in suites_of(short_kinds):
        general = f"More {suite.suite.title} samples need more or larger sources. {suite.needs}"
        yield from account["shortfalls"].get(suite.name, [general])


def _counts(title: str, counts: Mapping[str, int]) -> Iterator[str]:
    if any(counts.values()):
        yield f"{title}:"
        yield from (f"{count:>8}  {reason}" for reason, count in counts.items() if count)


def lm_eval_command(samples: Mapping[str, Mapping[str, int]], out: Path) -> str:
    tasks = [task for task, cells in samples.items() if cells]
    for group in BUILDER_SUITES.names():
        members = [task.name for task in expand_tasks([group])]
        if set(members) <= set(tasks):
            tasks = [*(task for task in tasks if task not in members), group]
    metadata = {"dataset": str(out)}
    lengths = [length for length in WINDOWS if any(length in cells for cells in samples.values())]
    if any(_has_no_default_length(task, cells) for task, cells in samples.items()):
        metadata["lengths"] = ",".join(lengths)
    return (
        f"lm_eval --tasks {','.join(tasks)} --metadata {shlex.quote(json.dumps(metadata))} "
        "--model vllm --model_args pretrained=MODEL"
    )


def _has_no_default_length(task: str, cells: Mapping[str, int]) -> bool:
    lengths = cells.keys() & WINDOWS.keys()
    return bool(lengths) and lengths.isdisjoint(parse_task(task).kind.suite.default_lengths)


def _readable_part(project: Project, suites: Sequence[BuilderSuite]) -> Project:
    """Return the project with only the languages that these suites read, so that no other's server is needed."""
    using = [suite for suite in suites if suite.can_use(project)]
    code = {name: tree for name, tree in project.code.items() if any(suite.reads(name) for suite in using)}
    return replace(project, code=code)


def _why_empty(suite: BuilderSuite, parts: Mapping[str, Part]) -> str:
    dropped = parts[suite.name].dropped if suite.name in parts else {}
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
