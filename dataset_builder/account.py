"""What a dataset's manifest records of its build, and how `build` prints it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

import lm_eval_longcode
from dataset_builder.core.settings import Settings
from dataset_builder.sources.gathering import ImportCounts
from dataset_builder.sources.project import Project
from dataset_builder.suite import Part
from dataset_builder.suites import suite_of, suites_of
from lm_eval_longcode.suites.tasks import task_name


class Account(TypedDict):
    builder: str  # its version
    settings: dict[str, Any]
    language_servers: list[str]
    samples: dict[str, dict[str, int]]  # by task, and by length or else by language
    skipped_files: dict[str, dict[str, int]]  # by source and reason
    uncommitted_files: dict[str, list[str]]  # by source, for those that have any
    own_imports: dict[str, ImportCounts]  # by source
    dropped: dict[str, dict[str, int]]  # by suite and reason
    shortfalls: dict[str, list[str]]  # by suite


def server_versions(projects: Sequence[Project]) -> list[str]:
    servers = {tree.language.server for project in projects for tree in project.code.values()}
    return sorted(server.version() for server in servers)


def make_account(
    settings: Settings,
    created_after: str | None,
    projects: Sequence[Project],
    own_imports: dict[str, ImportCounts],
    parts: Mapping[str, Part],
) -> Account:
    counts: dict[str, Counter[str]] = {task_name(kind): Counter() for kind in settings.kinds}
    for part in parts.values():
        for row in part["samples"]:
            counts[task_name(row["kind"])][row["length"] or row["language"]] += 1
    return Account(
        builder=lm_eval_longcode.__version__,
        settings=_recorded_settings(settings) | {"created_after": created_after},
        language_servers=server_versions(projects),
        samples={task: dict(cells) for task, cells in counts.items()},
        skipped_files={project.source.name: dict(sorted((+project.skipped).items())) for project in projects},
        uncommitted_files={project.source.name: project.uncommitted for project in projects if project.uncommitted},
        own_imports=own_imports,
        dropped={name: dict(sorted(part["dropped"].items())) for name, part in parts.items()},
        shortfalls={name: part["shortfalls"] for name, part in parts.items() if part.get("shortfalls")},
    )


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


def summary_lines(account: Account, settings: Settings) -> Iterator[str]:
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
