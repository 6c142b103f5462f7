"""From what the user names (folders, git URLs, packages, lists of them) to pinned projects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from dataset_builder.analysis.resolver import count_own_imports
from dataset_builder.languages import BUILDER_LANGUAGES
from dataset_builder.output import listed, warn
from dataset_builder.sources.fetching import SourceFiles, pin_package, read_git, read_working_copy
from dataset_builder.sources.licences import detect_licence
from dataset_builder.sources.selection import UNSUPPORTED_FILES, Project, select_files, wanted_files
from dataset_builder.sources.specs import Spec
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.hashing import tree_hash
from lm_eval_longcode.datasets.sources import open_source
from lm_eval_longcode.errors import LongcodeError

MIN_RESOLVED_SHARE = 0.9


def gather(specs: Sequence[Spec], created_after: str | None) -> list[Project]:
    projects: dict[str, Project] = {}
    left_out = []
    for spec in tqdm(specs, "Pinning sources", unit="source"):
        project = pin(spec)
        name = project.source.name
        for warning in project.warnings:
            warn(f"Warning: {name} {warning}")
        if reason := _too_old(project, created_after) or _without_code(project, spec):
            left_out.append(f"{name}: {reason}")
            warn(f"Leaving out {name}: {reason}")
        elif projects.setdefault(name, project) != project:
            raise LongcodeError(f"Two sources are named {name}. Add name=OTHER after one of them, in a list file.")
    if not projects:
        raise LongcodeError(f"No source is left.{listed(left_out)}")
    return list(projects.values())


def _too_old(project: Project, created_after: str | None) -> str | None:
    began = project.source.first_release
    if created_after is None:
        return None
    if began is None:
        return "its first date is unknown, so no --created-after admits it. Give a full git clone or a package."
    return f"it began on {began}, which is not after --created-after." if began <= created_after else None


def _without_code(project: Project, spec: Spec) -> str | None:
    if project.code:
        return None
    reason = "it has no usable code."
    if others := Counter(Path(path).suffix for path in _read(spec, UNSUPPORTED_FILES).files):
        reason += f" Its files end in {_counted(others)}, which the builder does not read."
    if +project.skipped:
        reason += f" Skipped: {_counted(+project.skipped)}."
    titles = [dialect.title for language in BUILDER_LANGUAGES for dialect in language.dialects]
    return f"{reason} The builder reads {', '.join(titles[:-1])} and {titles[-1]}."


def _counted(counts: Counter[str]) -> str:
    return ", ".join(f"{label} ({count})" for label, count in sorted(counts.items(), key=lambda x: (-x[1], x[0])))


def check_imports(projects: Sequence[Project]) -> dict[str, dict[str, int]]:
    """Return how many of each project's imports of its own names resolve, and warn where few do."""
    trees = [(project.source.name, tree) for project in projects for tree in project.code.values()]
    totals = {project.source.name: {"resolved": 0, "total": 0} for project in projects}
    for (name, tree), found in zip(trees, count_own_imports([tree for _, tree in trees]), strict=True):
        resolved, total = found["resolved"], found["resolved"] + len(found["unresolved"])
        totals[name]["resolved"] += resolved
        totals[name]["total"] += total
        for problem in found["problems"]:
            warn(f"Warning: in {name}, {problem}.")
        if resolved < MIN_RESOLVED_SHARE * total:
            warn(
                f"Warning: only {resolved} of {total} imports of {name}'s own {tree.dialect.title} names resolve. "
                "Calls through the others are neutral, so there are fewer and easier questions. If the source is "
                f"part of a larger project, give that project's top folder. Unresolved:{listed(found['unresolved'])}"
            )
    return totals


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
    return project


def _read(spec: Spec, wanted: FileFilter) -> SourceFiles:
    if spec.kind == "package":
        source = pin_package(spec.location)
        return SourceFiles(source, open_source(source, wanted), Counter())
    return read_git(spec.location, wanted) if spec.kind == "git" else read_working_copy(Path(spec.location), wanted)
