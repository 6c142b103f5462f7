"""Makes contexts of the right length: fills them and measures them."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dataset_builder.analysis.outline import Function
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.code.pieces import SplitFile
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.contexts.excerpts import Excerpts
from dataset_builder.ladder.contexts.filling import TOLERANCE, Filler
from dataset_builder.ladder.question import LadderQuestion
from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.suites.codeladder.rendering import LadderPrompt

# The share of the window that a prompt and its reply budget take.
LEAST_SHARE = 0.85
AIMED_SHARE = 0.94
MOST_SHARE = 0.95
SHARE_MARGIN = 0.003  # for the token or two by which the order of the files changes the count
QUESTION_TOKENS = 330  # what the preamble and a question take at most, nearly always
ATTEMPTS = 4


@dataclass
class LadderContext:
    length: str
    questions: list[LadderQuestion]
    excerpts: Excerpts
    blocks: dict[SplitFile, str]  # in the order of the context

    @property
    def text(self) -> str:
        return SEPARATOR.join(self.blocks.values())

    def remember(self) -> None:
        """Make each question's longer contexts show all that this one shows of its project."""
        shown = {project: self.excerpts.pieces_of(project) for project in {q.project for q in self.questions}}
        for question in self.questions:
            question.shown = shown[question.project]

    def depths(self) -> dict[LadderQuestion, float]:
        """Return the mean position of each question's gold, from 0 to 1."""
        starts = {}
        size = 0
        for file, block in self.blocks.items():
            starts[file] = size
            size += len(block) + len(SEPARATOR)
        depths = {}
        for question in self.questions:
            places = [self.place_in_file(question.project, function) for function in question.gold]
            depths[question] = sum(starts[file] + offset for file, offset in places) / len(places) / size
        return depths

    def place_in_file(self, project: ShownProject, function: Function) -> tuple[SplitFile, int]:
        """Return a function's file, and the offset of its middle in that file's block."""
        piece = project.corpus.piece_of(function)
        texts = project.texts[piece.file]
        before = sum(
            len(texts[other.number]) for other in self.excerpts.pieces[piece.file] if other.number < piece.number
        )
        header = len(file_block(project.shown_path(function.path), "", project.dialect))
        return piece.file, header + before + len(texts[piece.number]) // 2


@dataclass
class LadderComposer:
    projects: Mapping[str, Sequence[ShownProject]]  # by language
    count: TokenCounter
    prompt: LadderPrompt
    unasked: Sequence[LadderQuestion] = ()  # fair questions that were not chosen

    def capacity(self, length: str) -> int:
        """Return the tokens of code that a context of this length aims at."""
        return int(AIMED_SHARE * WINDOWS[length]) - self.prompt.budget - QUESTION_TOKENS

    def available(self, language: str) -> int:
        """Return the tokens of all the code that could fill a context."""
        return sum(project.total_tokens for project in self.projects[language])

    def compose(self, questions: Sequence[LadderQuestion], length: str, rng: random.Random) -> LadderContext | None:
        """Return a context in which every prompt has this length, or None if there is too little code."""
        window = WINDOWS[length]
        size = self.capacity(length)
        if self.available(questions[0].project.corpus.language.name) < (1 - TOLERANCE) * size:
            return None
        asked = [self.count(self.prompt.preamble + self._text_of(q)) + self.prompt.budget for q in questions]
        for _ in range(ATTEMPTS):
            excerpts = self._fill(questions, size, rng)
            if excerpts is None:
                return None
            blocks = {file: excerpts.block(file) for file in rng.sample(list(excerpts.pieces), len(excerpts.pieces))}
            code = sum(self.count(SEPARATOR + block) for block in blocks.values())
            is_long_enough = (code + min(asked)) / window >= LEAST_SHARE + SHARE_MARGIN
            is_short_enough = (code + max(asked)) / window <= MOST_SHARE - SHARE_MARGIN
            if is_long_enough and is_short_enough:
                return LadderContext(length, list(questions), excerpts, blocks)
            # The pieces' sizes are estimates. Correct for what they missed.
            size = int(excerpts.tokens * (AIMED_SHARE * window - max(asked)) / code)
        return None

    def _fill(self, questions: Sequence[LadderQuestion], size: int, rng: random.Random) -> Excerpts | None:
        own = list(dict.fromkeys(question.project for question in questions))
        others = [project for project in self.projects[own[0].corpus.language.name] if project not in own]
        rng.shuffle(others)
        asked = {function for question in questions for function in question.functions}
        unasked = [q for project in own for q in self.unasked if q.project is project and asked.isdisjoint(q.functions)]
        small_files = {piece.file for question in questions if question.is_placed for piece in question.evidence}

        excerpts = Excerpts.of(questions)
        filler = Filler(excerpts, size, rng, small_files)
        filler.add_decoys(questions)
        filler.add_unasked(unasked)
        return excerpts if filler.add_code(own, others) else None

    def prompt_tokens(self, context: LadderContext) -> dict[LadderQuestion, int]:
        head = self.prompt.preamble + context.text
        shared = self.count(head)
        return {question: shared + self.count.after(head, self._text_of(question)) for question in context.questions}

    def _text_of(self, question: LadderQuestion) -> str:
        return self.prompt.question(question.kind, question.shown_anchor())
