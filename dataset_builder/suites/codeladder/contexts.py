"""Packs, fills and orders contexts. Nothing here knows a kind of question."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from more_itertools import map_reduce

from dataset_builder.analysis.outline import Function
from dataset_builder.caching import TokenCounter
from dataset_builder.excerpts import ProjectTable, ShownProject
from dataset_builder.excerpts.corpus import Piece, SplitFile, runs_of
from dataset_builder.suites.codeladder.question import LadderQuestion
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.suites import KINDS
from lm_eval_longcode.suites.codeladder.rendering import LadderContextRow
from lm_eval_longcode.suites.codeladder.suite import BUDGET, PREAMBLE


class Excerpts:
    def __init__(self) -> None:
        self.pieces: dict[SplitFile, set[Piece]] = {}
        self.projects: dict[SplitFile, ShownProject] = {}
        self.file_tokens: Counter[SplitFile] = Counter()
        self.tokens = 0

    @classmethod
    def of(cls, questions: Iterable[LadderQuestion]) -> Excerpts:
        """Return the least that a context of these questions shows."""
        excerpts = cls()
        for project, pieces in dict.fromkeys((q.project, q.shown or q.evidence) for q in questions):
            excerpts.add(project, pieces)
        return excerpts

    def cost(self, project: ShownProject, pieces: Iterable[Piece]) -> int:
        """Return how many tokens these pieces would add, with the headers of their files."""
        new_pieces = [piece for piece in pieces if piece not in self.pieces.get(piece.file, ())]
        new_files = {piece.file for piece in new_pieces} - self.pieces.keys()
        return sum(piece.tokens for piece in new_pieces) + sum(project.header_tokens[file] for file in new_files)

    def add(self, project: ShownProject, pieces: Iterable[Piece]) -> None:
        for piece in sorted(pieces, key=lambda piece: piece.file.path):
            cost = self.cost(project, [piece])
            self.pieces.setdefault(piece.file, set()).add(piece)
            self.projects[piece.file] = project
            self.file_tokens[piece.file] += cost
            self.tokens += cost

    def pieces_of(self, project: ShownProject) -> frozenset[Piece]:
        return frozenset().union(*(pieces for file, pieces in self.pieces.items() if self.projects[file] is project))

    def block(self, file: SplitFile) -> str:
        """Return a file as the context shows it, under its header."""
        project = self.projects[file]
        return file_block(project.shown_path(file.path), project.excerpt(file, self.pieces[file]), project.dialect)


MOST_QUESTIONS = 36  # on one context; more would leave each project too little of it


def pack(questions: Sequence[LadderQuestion], room: int) -> list[list[LadderQuestion]]:
    """Join neighbouring questions, for as long as all that their shorter contexts showed of their projects fits.

    Questions of one project that shared a shorter context stay together.
    """
    groups: list[list[LadderQuestion]] = []
    for unit in map_reduce(questions, lambda question: question.shown).values():
        joined = groups[-1] + unit if groups else []
        if joined and len(joined) <= MOST_QUESTIONS and Excerpts.of(joined).tokens <= room:
            groups[-1] = joined
        else:
            groups.append(unit)
    return groups


def first_fit(questions: Sequence[LadderQuestion], room: int) -> list[list[LadderQuestion]]:
    """Put each question into the first group whose evidence still fits `room` with it."""
    groups: list[tuple[list[LadderQuestion], Excerpts]] = []
    for question in questions:
        for members, excerpts in groups:
            if excerpts.tokens + excerpts.cost(question.project, question.evidence) <= room:
                members.append(question)
                excerpts.add(question.project, question.evidence)
                break
        else:
            groups.append(([question], Excerpts.of([question])))
    return [members for members, _ in groups]


DECOY_SHARE = 0.4  # of the room that is left when the decoys are added
UNASKED_SHARE = 0.9  # of the room that is left when the unasked questions are added
LARGEST_FILE_SHARE = 0.1  # of a context, while other files last
SMALLEST_EXCERPT = 200  # tokens
TOLERANCE = 0.012  # the share of its size by which a context may fall short


class Filler:
    """Adds to `excerpts`, up to `size` tokens. The `small_files` stay small, so that they fit at any depth."""

    def __init__(
        self, excerpts: Excerpts, size: int, rng: random.Random, small_files: Collection[SplitFile] = ()
    ) -> None:
        self._excerpts = excerpts
        self._size = size
        self._rng = rng
        self._small_files = small_files
        self._largest_file = LARGEST_FILE_SHARE * size
        # The evidence's files grow to the same size as the others, so that they do not stand out.
        self._typical_file = max(SMALLEST_EXCERPT, size // (2 * len(excerpts.pieces)))

    @property
    def _room(self) -> int:
        return self._size - self._excerpts.tokens

    def add_decoys(self, questions: Sequence[LadderQuestion]) -> None:
        """Add each question's first decoy, then each one's second, and so on."""
        limit = self._excerpts.tokens + DECOY_SHARE * self._room
        for decoys in zip_longest(*(question.decoys for question in questions)):
            for question, decoy in zip(questions, decoys, strict=True):
                if decoy is None:
                    continue
                cost = self._excerpts.cost(question.project, decoy.required)
                file_tokens = self._excerpts.file_tokens[decoy.file] + cost
                if decoy.file in self._small_files and file_tokens > 2 * self._largest_file:
                    continue
                if self._excerpts.tokens + cost <= limit:
                    self._excerpts.add(question.project, decoy.required)

    def add_unasked(self, questions: Sequence[LadderQuestion]) -> None:
        """Add the evidence of other questions. Without it, the only functions that call each other would be gold."""
        limit = self._excerpts.tokens + UNASKED_SHARE * self._room
        shuffled = self._rng.sample(questions, len(questions))
        for question in sorted(shuffled, key=lambda q: q.project.tokens(q.evidence) / len(q.gold)):
            cost = self._excerpts.cost(question.project, question.evidence)
            if self._excerpts.tokens + cost <= limit and self._keeps_files_small(question):
                self._excerpts.add(question.project, question.evidence)

    def _keeps_files_small(self, question: LadderQuestion) -> bool:
        for file in {piece.file for piece in question.evidence if piece.file in self._small_files}:
            pieces = [piece for piece in question.evidence if piece.file is file]
            if self._excerpts.file_tokens[file] + self._excerpts.cost(question.project, pieces) > self._largest_file:
                return False
        return True

    def add_code(self, own: Sequence[ShownProject], others: Sequence[ShownProject]) -> bool:
        """Use up the `own` projects, and then the `others` one by one. Return whether the context is full."""
        return self._add_projects(own) or any(self._add_projects([project]) for project in others)

    def _add_projects(self, projects: Sequence[ShownProject]) -> bool:
        files = [(project, file) for project in projects for file in project.corpus.files.values()]
        self._rng.shuffle(files)
        files.sort(key=lambda item: item[1] not in self._excerpts.pieces)  # The files that are shown grow first.
        # Each pass lets a file grow larger, and the last one lets it be whole.
        for scale in (1, 3, 10, self._size):
            for project, file in files:
                limit = self._rng.uniform(0.4, 1.6) * self._typical_file * scale
                if scale < self._size or file in self._small_files:
                    limit = min(limit, self._largest_file)
                self._grow_file(project, file, int(limit))
                if self._excerpts.tokens >= (1 - TOLERANCE) * self._size:
                    return True
        return False

    def _grow_file(self, project: ShownProject, file: SplitFile, limit: int) -> None:
        """Add a file's statements, from a random one on, while the file stays within `limit` tokens."""
        statements = [piece for piece in file.pieces if piece.is_statement]
        if not statements:
            return
        start = self._rng.randrange(len(statements))
        for piece in statements[start:] + statements[:start]:
            room = min(limit - self._excerpts.file_tokens[file], self._room)
            if piece.tokens <= room and 0 < self._excerpts.cost(project, piece.required) <= room:
                self._excerpts.add(project, piece.required)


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

    def row(self, table: ProjectTable) -> LadderContextRow:
        projects, pieces = self.excerpts.projects, self.excerpts.pieces
        excerpts = [[*table.numbers(projects[file], file), *runs_of(pieces[file])] for file in self.blocks]
        return {"excerpts": excerpts, "hash": text_hash(self.text)}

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
    unasked: Sequence[LadderQuestion] = ()  # fair questions that were not chosen

    def capacity(self, length: str) -> int:
        """Return the tokens of code that a context of this length aims at."""
        return int(AIMED_SHARE * WINDOWS[length]) - BUDGET - QUESTION_TOKENS

    def available(self, language: str) -> int:
        """Return the tokens of all the code that could fill a context."""
        return sum(project.total_tokens for project in self.projects[language])

    def compose(self, questions: Sequence[LadderQuestion], length: str, rng: random.Random) -> LadderContext | None:
        """Return a context in which every prompt has this length, or None if there is too little code."""
        window = WINDOWS[length]
        size = self.capacity(length)
        if self.available(questions[0].project.language) < (1 - TOLERANCE) * size:
            return None
        asked = [self.count(PREAMBLE + self._text_of(q)) + BUDGET for q in questions]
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
        others = [project for project in self.projects[own[0].language] if project not in own]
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
        head = PREAMBLE + context.text
        shared = self.count(head)
        return {question: shared + self.count.after(head, self._text_of(question)) for question in context.questions}

    def _text_of(self, question: LadderQuestion) -> str:
        return SEPARATOR + KINDS[question.kind].ask(question.shown_anchor())


DEPTH_BINS = 5
MARGIN = 0.015  # the share of a context that an anchor keeps from the edges of its bin
DEPTH_ATTEMPTS = 200


def arrange(context: LadderContext, rng: random.Random) -> bool:
    """Reorder the context's files. Return whether a fitting order was found."""
    placed = [question for question in context.questions if question.is_placed]
    places = [context.place_in_file(question.project, question.anchor) for question in placed]
    total = len(context.text)
    anchor_files = {file for file, _ in places}
    other_files = [file for file in context.blocks if file not in anchor_files]
    for _ in range(DEPTH_ATTEMPTS):
        aims = [(question.depth_bin + rng.uniform(0.15, 0.85)) / DEPTH_BINS * total for question in placed]
        waiting = sorted(zip(aims, places, strict=True), key=lambda item: item[0])
        unplaced = rng.sample(other_files, len(other_files))
        order: list[SplitFile] = []
        size = 0
        for aim, (file, offset) in waiting:
            # Other files go first, for as long as one more brings the anchor nearer to its aim.
            while unplaced and size + offset + len(context.blocks[unplaced[-1]]) / 2 < aim:
                order.append(unplaced.pop())
                size += len(context.blocks[order[-1]]) + len(SEPARATOR)
            order.append(file)
            size += len(context.blocks[file]) + len(SEPARATOR)
        order += reversed(unplaced)
        context.blocks = {file: context.blocks[file] for file in order}
        depths = context.depths()
        if all(
            q.depth_bin / DEPTH_BINS + MARGIN <= depths[q] <= (q.depth_bin + 1) / DEPTH_BINS - MARGIN for q in placed
        ):
            return True
    return False
