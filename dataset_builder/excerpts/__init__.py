"""Projects as CodeLadder and CodeReach show them: without comments, in pieces, and under new names."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from more_itertools import map_reduce
from tqdm import tqdm

from dataset_builder.analysis.outline import Function
from dataset_builder.caching import TokenCounter
from dataset_builder.excerpts.corpus import LadderCorpus, Piece, SplitFile, runs_of
from dataset_builder.excerpts.evidence import Evidence
from dataset_builder.excerpts.renaming import kept_words, name_pool, new_names, spelling
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.scoring.name_grammar import qualified_name
from lm_eval_longcode.suites.codeladder.rendering import FileRow, LadderProjectRow, render_excerpt, render_pieces


class ShownProject:
    def __init__(
        self, corpus: LadderCorpus, new_names: Mapping[str, str], replace_names: bool, count: TokenCounter
    ) -> None:
        self.corpus = corpus
        self.source = corpus.source
        self.language = corpus.language.name
        self.dialect = corpus.tree.dialect.name
        # Whichever names are shown, the same questions and pieces are chosen, so that the two can be compared.
        self.new_names = new_names
        self.names = dict(new_names) if replace_names else {}
        self.rows: dict[SplitFile, FileRow] = {}
        self.renamed_texts: dict[SplitFile, list[str]] = {}
        self.texts: dict[SplitFile, list[str]] = {}
        self.header_tokens: dict[SplitFile, int] = {}
        for path, file in corpus.files.items():
            row: FileRow = {
                "path": path,
                "edits": list(corpus.edits[path]),
                "pieces": [piece.literal or piece.end - piece.start for piece in file.pieces],
                "kept_words": kept_words(corpus, file, new_names),
            }
            real = render_pieces(row, corpus.original.texts[path], {})
            renamed = render_pieces(row, corpus.original.texts[path], new_names)
            self.rows[file] = row
            self.renamed_texts[file] = renamed
            self.texts[file] = renamed if replace_names else real
            self.header_tokens[file] = count(SEPARATOR + file_block(self.shown_path(path), "", self.dialect))
            for piece, *texts in zip(file.pieces, real, renamed, strict=True):
                # A tokenizer joins a line's end with the next line's indentation.
                piece.tokens = max(count("\n" + text.removesuffix("\n")) for text in set(texts))

    @functools.cached_property
    def evidence(self) -> Evidence:
        return Evidence(self.corpus)

    @functools.cached_property
    def total_tokens(self) -> int:
        """Of all that filling a context could show."""
        statements = (piece for piece in self.corpus.pieces if piece.is_statement)
        return self.tokens(required for piece in statements for required in piece.required)

    def shown_path(self, path: str) -> str:
        return f"{self.corpus.folder}/{path}"

    def shown_qualname(self, function: Function) -> str:
        parts = function.qualname.split(".")
        return ".".join(part.replace(spelling(part), self.names.get(spelling(part), spelling(part))) for part in parts)

    def qualified_name(self, function: Function) -> str:
        return qualified_name(self.shown_path(function.path), self.shown_qualname(function))

    def new_name(self, name: str) -> str:
        return self.new_names.get(spelling(name), name)

    def namesakes(self, name: str) -> list[Function]:
        """Return the functions that get the same new name as this real one."""
        return self._by_new_name.get(self.new_name(name), [])

    @functools.cached_property
    def _by_new_name(self) -> dict[str, list[Function]]:
        shown = (function for function in self.corpus.calls.ordinary if function.path in self.corpus.files)
        return map_reduce(shown, lambda function: self.new_name(function.name))

    def is_renamed(self, function: Function) -> bool:
        return spelling(function.name) in self.new_names

    def excerpt(self, file: SplitFile, pieces: Iterable[Piece]) -> str:
        return render_excerpt(runs_of(pieces), self.texts[file])

    def tokens(self, pieces: Iterable[Piece]) -> int:
        """Return about how many tokens these pieces take in a context, with their files' headers."""
        distinct = set(pieces)
        files = {piece.file for piece in distinct}
        return sum(piece.tokens for piece in distinct) + sum(self.header_tokens[file] for file in files)


def read_corpora(projects: Sequence[Project]) -> dict[str, list[LadderCorpus]]:
    """Analyse each project's code. Return, by language, that which has a function to ask about."""
    progress = tqdm(projects, "Resolving calls", unit="project")
    corpora = (LadderCorpus(project.source.name, tree) for project in progress for tree in project.code.values())
    return map_reduce((corpus for corpus in corpora if corpus.calls.ordinary), lambda corpus: corpus.language.name)


def show_projects(
    projects: Sequence[Project], settings: Settings, count: TokenCounter
) -> dict[str, list[ShownProject]]:
    """Rename each project's functions from its language's pool. Return the projects by language."""
    shown: defaultdict[str, list[ShownProject]] = defaultdict(list)
    for language, group in read_corpora(projects).items():
        pool = name_pool(group, settings.random("names", language))
        for corpus in tqdm(group, "Renaming", unit="project"):
            names = new_names(corpus, pool, settings.random("names", language, corpus.source))
            shown[language].append(ShownProject(corpus, names, settings.names == "replaced", count))
    return shown


class ProjectTable:
    """A recipe's rows of the projects and the files that its contexts show."""

    def __init__(self) -> None:
        self.projects: list[LadderProjectRow] = []
        self._project_numbers: dict[ShownProject, int] = {}
        self._file_numbers: dict[SplitFile, int] = {}

    def numbers(self, project: ShownProject, file: SplitFile) -> tuple[int, int]:
        """Return the indices of a project and of its file. A recipe holds only those that some context shows."""
        if project not in self._project_numbers:
            self._project_numbers[project] = len(self.projects)
            self.projects.append(
                {
                    "source": project.source,
                    "folder": project.corpus.folder,
                    "language": project.dialect,
                    "names": project.names,
                    "files": [],
                }
            )
        files = self.projects[self._project_numbers[project]]["files"]
        if file not in self._file_numbers:
            self._file_numbers[file] = len(files)
            files.append(project.rows[file])
        return self._project_numbers[project], self._file_numbers[file]
