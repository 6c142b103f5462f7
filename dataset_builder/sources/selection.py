"""Chooses a source's own files, and counts the rest."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from dataset_builder.analysis.language import BuilderLanguage, CodeTree
from dataset_builder.languages import BUILDER_LANGUAGES, builder_language_of
from dataset_builder.output import listed
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.suites.releases import NEWEST


@dataclass
class Project:
    """Paths are relative to the source's root. Tests, generated and vendored files are left out."""

    source: Source
    code: dict[str, CodeTree] = field(default_factory=dict)  # by language; no tree is empty
    prose: dict[str, str] = field(default_factory=dict)
    licences: dict[str, str] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    uncommitted: list[str] = field(default_factory=list)  # those of its files that no commit holds as they are
    only: str | None = None  # the one suite that may use it
    warnings: list[str] = field(default_factory=list)  # each goes on after the source's name

    def files(self) -> dict[str, str]:
        """Return the files that a sample may show, and the licences. Configuration is not among them."""
        texts = {path: text for tree in self.code.values() for path, text in tree.texts.items()}
        return texts | self.prose | self.licences


def wanted_files() -> FileFilter:
    config_names = [name for language in BUILDER_LANGUAGES for name in language.files.config_names]
    return FileFilter(
        code_suffixes=tuple(suffix for language in BUILDER_LANGUAGES for suffix in language.suffixes),
        prose_suffixes=NEWEST.files.prose_suffixes,
        names=tuple(sorted({*NEWEST.files.names, *config_names})),
    )


MAX_CHARACTERS = 500_000
MAX_LINE = 5000
_TEST_FOLDERS = {"test", "tests", "__tests__", "__mocks__", "unittests", "e2e", "fixtures", "test-d"}
_TEST_FILE = re.compile(r"test_.*|.*\.(test|spec|test-d|bench)\.\w+")
_VENDORED = re.compile(r"_?vendor(ed)?|third[_-]?party|node_modules|site-packages|\.?venv|bower_components")
# Inside a package or `src`, a folder with one of these names is source like any other.
_AUXILIARY = re.compile(
    r"docs?(_src)?|examples?|samples?|demos?|bench(marks?)?|scripts?|tools|extras?|testing|cookbook|"
    r"notebooks|tutorials?|ci|bin|build|profiling|contributing|coverage|results|_freeze|tests?_\w+|\..*"
)
_TOP_TOOLING = re.compile(r".*\.config\.\w+|\..*")
_GENERATED_FOLDER = re.compile(r"_*generated_*")
_GENERATED_MARK = re.compile(
    r"^\W*(@generated|(this (file|code|module) (is|was|has been) |code |file )?(auto(matically)?[- ]?)?"
    r"generated (by|from|with|using|automatically|file|code)\b|auto-?generated\b)|do not (edit|modify)",
    re.IGNORECASE | re.MULTILINE,
)
_NOT_A_GUIDE = re.compile(r"change|history|release|news|contribut|conduct|security|^(agents|claude)\.|authors")


class PathRules:
    """Decides from the paths alone which files of a source are left out."""

    def __init__(self, paths: Collection[str]) -> None:
        self._packages = {language: language.files.packages(paths) for language in BUILDER_LANGUAGES}
        self._test_folders = {name for language in BUILDER_LANGUAGES for name in language.files.test_folders(paths)}

    def fault(self, path: str) -> str | None:
        """Return why a file of code or prose is left out, or None to keep it."""
        *folders, name = PurePosixPath(path).parts
        if any(_VENDORED.fullmatch(folder) for folder in folders):
            return "vendored"
        in_tests = _TEST_FOLDERS.intersection(folders) or self._test_folders.intersection(folders[:1])
        if in_tests or _TEST_FILE.fullmatch(name):
            return "test"
        language = builder_language_of(path)
        if language is not None:
            return self._code_fault(path, language)
        is_guide = not folders or bool({"doc", "docs"}.intersection(folders[:2]))
        return None if is_guide and not _NOT_A_GUIDE.search(path.lower()) else "other prose"

    def _code_fault(self, path: str, language: BuilderLanguage) -> str | None:
        *folders, name = PurePosixPath(path).parts
        for other in BUILDER_LANGUAGES:
            if other is not language and self._package_depth(folders, other) is not None:
                return f"asset of a {other.dialects[0].title} package"
        depth = self._package_depth(folders, language)
        if fault := language.files.path_fault(path, in_package=depth is not None):
            return fault
        outer_folders = folders[:depth]
        if "src" in outer_folders:
            outer_folders = outer_folders[: outer_folders.index("src")]
        if any(_AUXILIARY.fullmatch(folder) for folder in outer_folders):
            return "example or tooling"
        if not folders and _TOP_TOOLING.fullmatch(name):
            return "example or tooling"
        return "generated" if any(_GENERATED_FOLDER.fullmatch(folder) for folder in folders) else None

    def _package_depth(self, folders: list[str], language: BuilderLanguage) -> int | None:
        """Return how many of a file's folders lead to its outermost package, or None if it is in none."""
        depths = range(len(folders) + 1)
        return next((n for n in depths if str(PurePosixPath(*folders[:n])) in self._packages[language]), None)


def select_files(
    project: Project, files: Mapping[str, str], folder_name: str = "", only_language: str | None = None
) -> None:
    """Sort a source's files into the project's tables."""
    rules = PathRules(files)
    candidates: dict[BuilderLanguage, dict[str, str]] = {language: {} for language in BUILDER_LANGUAGES}
    for path in sorted(files):
        language = builder_language_of(path)
        if language is None and NEWEST.files.is_licence(path):
            if "/" not in path or ".dist-info/" in path:
                project.licences[path] = files[path]
        elif language is not None and only_language not in (None, language.name):
            project.skipped["another language than language= names"] += 1
        elif language is not None or path.endswith(NEWEST.files.prose_suffixes):
            if reason := rules.fault(path) or _text_fault(files[path], is_code=language is not None):
                project.skipped[reason] += 1
            elif language is None:
                project.prose[path] = files[path]
            else:
                candidates[language][path] = files[path]

    compiled = {language: _take_compiled(language, texts, files) for language, texts in candidates.items()}
    code = {language: _own_code(project, language, texts) for language, texts in candidates.items()}
    if any(code.values()):
        project.skipped["compiled"] += sum(map(len, compiled.values()))
    else:  # Some packages publish nothing but the compiler's output.
        code = {language: texts for language, texts in compiled.items() if texts}
        if code:
            project.warnings.append(
                "has only compiled or bundled code, so questions are made from that. For code as its authors "
                "wrote it, give the project's git URL."
            )
    for language, texts in code.items():
        if texts:
            project.code[language.name] = CodeTree(language, texts, _config_files(language, files), folder_name)


def _text_fault(text: str, is_code: bool) -> str | None:
    if len(text) > MAX_CHARACTERS:
        return "too large"
    if not is_code:
        return "translation" if len(text.encode()) > 1.1 * len(text) else None
    if _GENERATED_MARK.search(text[:1000].partition("\ndef ")[0]) or max(map(len, text.split("\n"))) > MAX_LINE:
        return "generated"
    return None


def _take_compiled(language: BuilderLanguage, texts: dict[str, str], files: Mapping[str, str]) -> dict[str, str]:
    """Remove the compiler's output from `texts`, and return it."""
    return {path: texts.pop(path) for path in list(texts) if language.files.is_compiled(path, files)}


def _own_code(project: Project, language: BuilderLanguage, texts: Mapping[str, str]) -> dict[str, str]:
    """Return the files that parse, less the few that a project with a `src` layout keeps outside it."""
    errors = language.files.syntax_errors(texts)
    project.skipped["syntax error"] += len(errors)
    if errors:
        lines = [f"{path}: {error}" for path, error in errors.items()]
        project.warnings.append(
            f"has files that are skipped for their syntax. A newer interpreter may read them:{listed(lines)}"
        )
    tests = language.files.test_files(texts).intersection(texts).difference(errors)
    project.skipped["test"] += len(tests)
    kept = {path: text for path, text in texts.items() if path not in errors and path not in tests}
    beside_src = [path for path in kept if not path.startswith("src/")]
    if language.files.has_src_layout and 4 * len(beside_src) < len(kept):
        project.skipped["example or tooling"] += len(beside_src)
        for path in beside_src:
            del kept[path]
    return kept


def _config_files(language: BuilderLanguage, files: Mapping[str, str]) -> dict[str, str]:
    config = {}
    for path in sorted(files):
        *folders, name = PurePosixPath(path).parts
        is_config = any(fnmatchcase(name, pattern) for pattern in language.files.config_names)
        if is_config and not any(_VENDORED.fullmatch(folder) for folder in folders):
            config[path] = files[path]
    return config


# Of languages that the builder does not read, so that it can say so when a source has nothing else.
_OTHER_CODE = "c h cs cc cpp pyx dart ex f90 go hs java jl ipynb kt lua ml pl php R rb scala sh svelte swift vue zig"
UNSUPPORTED_FILES = FileFilter(code_suffixes=tuple(f".{suffix}" for suffix in _OTHER_CODE.split()))
