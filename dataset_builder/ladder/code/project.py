"""A project as contexts show it: its pieces under their new names, with their sizes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from dataset_builder.analysis.outline import Function
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.code.corpus import LadderCorpus
from dataset_builder.ladder.code.pieces import SplitFile, Piece, runs_of
from dataset_builder.ladder.code.renaming import kept_words
from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.releases.ladder_format.rendering import render_excerpt, render_pieces
from lm_eval_longcode.releases.ladder_format.rows import FileRow
from lm_eval_longcode.scoring.qualified_names import qualified_name


class ShownProject:
    def __init__(self, corpus: LadderCorpus, new_names: Mapping[str, str], replace_names: bool, count: TokenCounter) -> None:
        self.corpus, self.source, self.dialect = corpus, corpus.source, corpus.tree.dialect.name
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
            real, renamed = (render_pieces(row, corpus.original.texts[path], names) for names in ({}, new_names))
            self.rows[file], self.renamed_texts[file] = row, renamed
            self.texts[file] = renamed if replace_names else real
            self.header_tokens[file] = count(SEPARATOR + file_block(self.shown_path(path), "", self.dialect))
            for piece, *texts in zip(file.pieces, real, renamed, strict=True):
                # A tokenizer joins a line's end with the next line's indentation.
                piece.tokens = max(count("\n" + text.removesuffix("\n")) for text in set(texts))

    def shown_path(self, path: str) -> str:
        return f"{self.corpus.folder}/{path}"

    def shown_qualname(self, function: Function) -> str:
        parts = function.qualname.split(".")
        return ".".join(
            part.replace(part.lstrip("#"), self.names.get(part.lstrip("#"), part.lstrip("#"))) for part in parts
        )

    def qualified_name(self, function: Function) -> str:
        return qualified_name(self.shown_path(function.path), self.shown_qualname(function))

    def new_name(self, name: str) -> str:
        return self.new_names.get(name.lstrip("#"), name)

    def is_renamed(self, function: Function) -> bool:
        return function.name.lstrip("#") in self.new_names

    def excerpt(self, file: SplitFile, pieces: Iterable[Piece]) -> str:
        return render_excerpt(runs_of(pieces), self.texts[file])

    def tokens(self, pieces: Iterable[Piece]) -> int:
        """Return about how many tokens these pieces take in a context, with their files' headers."""
        distinct = set(pieces)
        files = {piece.file for piece in distinct}
        return sum(piece.tokens for piece in distinct) + sum(self.header_tokens[file] for file in files)
