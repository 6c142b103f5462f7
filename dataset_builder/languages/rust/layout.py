"""How rust-analyzer is shown a tree: as crates, with no tests, and with every `#[cfg]` taken to hold."""

from __future__ import annotations

import functools
import re
from typing import TypedDict

from dataset_builder.analysis.language import CodeTree, Layout
from dataset_builder.analysis.syntax import walk
from dataset_builder.languages.rust.crates import find_crates
from dataset_builder.languages.rust.libraries import LIBRARIES
from dataset_builder.languages.rust.syntax import ATTRIBUTES, blank, is_cfg, parse, test_ranges
from lm_eval_longcode.core.splice import Edit, ordered


class CrateRow(TypedDict):
    root: str
    edition: str
    dependencies: dict[str, int]  # by name, the index of another row


class CrateSettings(TypedDict):
    crates: list[CrateRow]
    libraries: dict[str, str]  # by name, the text of each stand-in


def lay_out(tree: CodeTree) -> Layout:
    crates = find_crates(tree.texts, tree.config, tree.folder_name)
    rows = [
        CrateRow(
            root=crate.root,
            edition=crate.edition,
            dependencies={name: crates.index(library) for name, library in crate.dependencies.items()},
        )
        for crate in crates
    ]
    edits = {path: found for path, text in tree.texts.items() if (found := _edits(text))}
    return Layout(edits=edits, settings=CrateSettings(crates=rows, libraries=LIBRARIES))


@functools.lru_cache(maxsize=1024)
def _edits(text: str) -> list[Edit]:
    """Blank the tests and the conditions. The server does not look into code whose condition fails."""
    if not re.search(r"\b(cfg|test)\b", text):
        return []
    data = text.encode()
    root = parse("", data)
    conditions = [node for node in walk(root, stop=("token_tree",)) if node.type in ATTRIBUTES and is_cfg(node)]
    ranges = test_ranges(root) + [(node.start_byte, node.end_byte) for node in conditions]
    return ordered((start, end, blank(data[start:end]).decode()) for start, end in ranges)
