"""Turns a source as the user wrote it into a pinned project."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from dataset_builder.core.messages import listed
from dataset_builder.core.stages import cached
from dataset_builder.sources.checkouts import SourceFiles, read_git, read_working_copy
from dataset_builder.sources.licences import detect_licence
from dataset_builder.sources.packages import parse_purl, pin_package
from dataset_builder.sources.project import Project
from dataset_builder.sources.selection import select_files
from dataset_builder.sources.specs import Spec
from dataset_builder.sources.unsupported import UNSUPPORTED_FILES, count_unsupported
from dataset_builder.sources.wanted import wanted_files
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.hashing import tree_hash
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.datasets.sources import open_source


def pin(spec: Spec) -> Project:
    source, files, skipped, uncommitted = _read(spec, wanted_files())
    project = Project(source, skipped=skipped, only=spec.only)
    select_files(project, files, folder_name=source.name.rpartition("/")[2], only_language=spec.language)
    project.source = replace(
        source,
        name=spec.name or source.name,
        licence=spec.licence or detect_licence(files),
        sha256=source.sha256 or tree_hash(project.files()),
    )
    project.uncommitted = sorted(project.files().keys() & uncommitted)
    if source.commit and project.uncommitted:
        project.warnings.append(f"has files that are packed though no commit holds them:{listed(project.uncommitted)}")
    if not project.code:
        project.unsupported = count_unsupported(_read(spec, UNSUPPORTED_FILES).files)
    return project


def _read(spec: Spec, wanted: FileFilter) -> SourceFiles:
    if spec.kind == "package":
        source = _pinned_package(spec.location)
        return SourceFiles(source, open_source(source, wanted), Counter())
    return read_git(spec.location, wanted) if spec.kind == "git" else read_working_copy(Path(spec.location), wanted)


def _pinned_package(url: str) -> Source:
    purl = parse_purl(url)
    if not purl.version:  # The latest version may change at any time.
        return pin_package(purl)
    return Source(**cached("pins", str(purl), lambda: asdict(pin_package(purl))))
