"""Writes the recipe's rows, through the plugin's own rendering."""

from __future__ import annotations

from collections.abc import Iterable

from dataset_builder.ladder.contexts.filling import Excerpts
from dataset_builder.ladder.code.pieces import SplitFile, runs_of
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import LadderQuestion
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import Anchor, Entry
from lm_eval_longcode.releases.ladder1 import wording
from lm_eval_longcode.releases.ladder_format.rendering import question_hash, render_anchor, render_sample
from lm_eval_longcode.releases.ladder_format.rows import LadderRows, QuestionRow


def question_row(question: LadderQuestion) -> QuestionRow:
    name = question.project.qualified_name
    gold = sorted(map(name, question.gold))
    row: QuestionRow = {"gold": gold, "neutral": sorted(set(map(name, question.neutral)) - set(gold))}
    if question.description:
        row["description"] = question.description
    else:
        row["function"] = name(question.anchor)
    if question.parameter:
        row["parameter"] = question.parameter
    return row


def _anchor(question: LadderQuestion) -> Anchor:
    return render_anchor(question_row(question), question.project.corpus.original.texts)


def question_text(question: LadderQuestion) -> str:
    return wording.question(question.kind.name, _anchor(question))


class RowWriter:
    def __init__(self) -> None:
        self.rows: LadderRows = {"projects": [], "contexts": {}, "questions": {}}
        self._projects: dict[ShownProject, int] = {}
        self._files: dict[SplitFile, int] = {}

    def add_question(self, entry: Entry, question: LadderQuestion) -> None:
        row = question_row(question)
        row["hash"] = question_hash(render_sample(entry, "", _anchor(question), row["gold"], row["neutral"]))
        self.rows["questions"][str(entry.question_id)] = row

    def add_context(self, length: str, text: str, order: Iterable[SplitFile], excerpts: Excerpts) -> str:
        """Return the context's id."""
        rows = [[*self._numbers(excerpts.projects[file], file), *runs_of(excerpts.pieces[file])] for file in order]
        context_id = f"{length}-{text_hash(text)[:10]}"
        self.rows["contexts"][context_id] = {"excerpts": rows, "hash": text_hash(text)}
        return context_id

    def _numbers(self, project: ShownProject, file: SplitFile) -> tuple[int, int]:
        """Return the indices of a project and of its file. A recipe holds only those that some context shows."""
        projects = self.rows["projects"]
        if project not in self._projects:
            self._projects[project] = len(projects)
            projects.append(
                {
                    "source": project.source,
                    "folder": project.corpus.folder,
                    "language": project.dialect,
                    "names": project.names,
                    "files": [],
                }
            )
        files = projects[self._projects[project]]["files"]
        if file not in self._files:
            self._files[file] = len(files)
            files.append(project.rows[file])
        return self._projects[project], self._files[file]
