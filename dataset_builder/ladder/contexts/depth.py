"""Orders a context's files, so that each placed question's anchor stands in its depth bin."""

from __future__ import annotations

import random

from dataset_builder.ladder.code.pieces import SplitFile
from dataset_builder.ladder.contexts.composing import LadderContext
from lm_eval_longcode.core.layout import SEPARATOR

DEPTH_BINS = 5
MARGIN = 0.015  # the share of a context that an anchor keeps from the edges of its bin
ATTEMPTS = 200


def arrange(context: LadderContext, rng: random.Random) -> bool:
    """Reorder the context's files. Return whether a fitting order was found."""
    placed = [question for question in context.questions if question.is_placed]
    places = [context.place_in_file(question.project, question.anchor) for question in placed]
    total = len(context.text)
    anchor_files = {file for file, _ in places}
    other_files = [file for file in context.blocks if file not in anchor_files]
    for _ in range(ATTEMPTS):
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
        if all(_is_in_bin(depths[question], question.depth_bin) for question in placed):
            return True
    return False


def _is_in_bin(depth: float, depth_bin: int) -> bool:
    return depth_bin / DEPTH_BINS + MARGIN <= depth <= (depth_bin + 1) / DEPTH_BINS - MARGIN
