"""Makes contexts of the right length: fills them, puts their files in order, and measures them."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dataset_builder.analysis.outline import Function
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.contexts.filling import Excerpts, fill
from dataset_builder.ladder.code.pieces import SplitFile
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.kinds.links import LadderQuestion
from dataset_builder.ladder.rows import question_text
from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.core.lengths import WINDOWS
from lm_eval_longcode.releases.ladder1 import BUDGET
from lm_eval_longcode.releases.ladder1.wording import PREAMBLE

LEAST_SHARE, MOST_SHARE = 0.85, 0.95  # of the window, that a prompt and its budget take
AIMED_SHARE = 0.94
SHARE_MARGIN = 0.003  # for the token or two by which the order of the files changes the count
QUESTION_TOKENS = 330  # what the preamble and a question take at most, nearly always
FIFTHS, FIFTH_MARGIN = 5, 0.015
FILL_ATTEMPTS, ORDER_ATTEMPTS = 4, 200


@dataclass
class LadderContext:
    length: str
    questions: list[LadderQuestion]
    excerpts: Excerpts
    blocks: dict[SplitFile, str]  # in the order of the context

    @property
    def text(self) -> str:
        return SEPARATOR.join(self.blocks.values())

    def depths(self) -> dict[LadderQuestion, float]:
        """Return the mean position of each question's gold, from 0 to 1."""
        starts, size = {}, 0
        for file, block in self.blocks.items():
            starts[file], size = size, size + len(block) + len(SEPARATOR)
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


def capacity(length: str) -> int:
    """Return the tokens of code that a context of this length aims at."""
    return int(AIMED_SHARE * WINDOWS[length]) - BUDGET - QUESTION_TOKENS


class LadderComposer:
    def __init__(
        self,
        projects: Mapping[str, Sequence[ShownProject]],
        count: TokenCounter,
        unasked: Mapping[ShownProject, Sequence[LadderQuestion]] | None = None,
    ) -> None:
        self._projects, self._count = projects, count  # by language
        self._unasked = unasked or {}  # fair questions that were not chosen

    def compose(self, questions: Sequence[LadderQuestion], length: str, rng: random.Random) -> LadderContext | None:
        """Return a context in which every prompt has this length, or None if there is too little code."""
        projects, size = self._projects[questions[0].project.corpus.language.name], capacity(length)
        for _ in range(FILL_ATTEMPTS):
            excerpts = fill(questions, projects, self._unasked, size, rng)
            if excerpts is None:
                return None
            blocks = {}
            for file in rng.sample(list(excerpts.pieces), len(excerpts.pieces)):
                project = excerpts.projects[file]
                text = project.excerpt(file, excerpts.pieces[file])
                blocks[file] = file_block(project.shown_path(file.path), text, project.dialect)
            context = LadderContext(length, list(questions), excerpts, blocks)
            code = sum(self._count(SEPARATOR + block) for block in blocks.values())
            asked = [self._count(PREAMBLE + question_text(question)) + BUDGET for question in questions]
            window = WINDOWS[length]
            least, most = (code + min(asked)) / window, (code + max(asked)) / window
            if least >= LEAST_SHARE + SHARE_MARGIN and most <= MOST_SHARE - SHARE_MARGIN:
                return context
            size = int(excerpts.tokens * (AIMED_SHARE * window - max(asked)) / code)
        return None

    def prompt_tokens(self, context: LadderContext) -> dict[LadderQuestion, int]:
        head = PREAMBLE + context.text
        shared = self._count(head)
        return {question: shared + self._count.after(head, question_text(question)) for question in context.questions}


def arrange(context: LadderContext, rng: random.Random) -> bool:
    """Order the files so that each `find` question's answer stands in its fifth. False if no order was found."""
    finds = [question for question in context.questions if question.description]
    places = {question: context.place_in_file(question.project, question.anchor) for question in finds}
    ordinary = [file for file in context.blocks if file not in {file for file, _ in places.values()}]
    total = len(context.text)
    for _ in range(ORDER_ATTEMPTS):
        aims = {question: (question.fifth + rng.uniform(0.15, 0.85)) / FIFTHS * total for question in finds}
        waiting = sorted(finds, key=aims.__getitem__)
        order: list[SplitFile] = []
        size = 0
        unplaced = rng.sample(ordinary, len(ordinary))
        while waiting or unplaced:
            # A question's file goes next if it would be farther from its aim after one more file.
            next_size = len(context.blocks[unplaced[-1]]) if unplaced else total
            is_due = waiting and (not unplaced or size + places[waiting[0]][1] + next_size / 2 >= aims[waiting[0]])
            order.append(places[waiting.pop(0)][0] if is_due else unplaced.pop())
            size += len(context.blocks[order[-1]]) + len(SEPARATOR)
        context.blocks = {file: context.blocks[file] for file in order}
        depths = context.depths() if finds else {}
        if all(_is_in_fifth(depths[question], question.fifth) for question in finds):
            return True
    return False


def _is_in_fifth(depth: float, fifth: int) -> bool:
    return fifth / FIFTHS + FIFTH_MARGIN <= depth <= (fifth + 1) / FIFTHS - FIFTH_MARGIN
