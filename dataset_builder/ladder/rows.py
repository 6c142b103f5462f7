"""Writes the rows of a recipe's contexts, and of the projects that they show."""

from __future__ import annotations

from collections.abc import Iterable

from dataset_builder.ladder.code.pieces import SplitFile, runs_of
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.contexts.excerpts import Excerpts
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.suites.codeladder.rendering import LadderContextRow, LadderProjectRow


class ContextWriter:
    def __init__(self) -> None:
        self.projects: list[LadderProjectRow] = []
        self.contexts: dict[str, LadderContextRow] = {}
        self._project_numbers: dict[ShownProject, int] = {}
        self._file_numbers: dict[SplitFile, int] = {}

    def add_context(self, length: str, text: str, order: Iterable[SplitFile], excerpts: Excerpts) -> str:
        """Return the context's id."""
        rows = [[*self.numbers(excerpts.projects[file], file), *runs_of(excerpts.pieces[file])] for file in order]
        context_id = f"{length}-{text_hash(text)[:10]}"
        self.contexts[context_id] = {"excerpts": rows, "hash": text_hash(text)}
        return context_id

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
