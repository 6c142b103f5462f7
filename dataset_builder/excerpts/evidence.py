"""Finds the pieces that resolve a call: imports, class headers, fields, and functions whose return types are used.

It works by names, and so may be wrong. The language server then judges the result on the shortest context.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dataset_builder.analysis.outline import Function
from dataset_builder.excerpts.calls import Binding, CertainCall, Chain, bindings_in, chain_before
from dataset_builder.excerpts.corpus import LadderCorpus, Piece, path_words

MAX_DEPTH = 5  # definitions between a receiver and its class
MAX_NAMESAKES = 5  # definitions of one name that are tried
MAX_CHAIN = 8

Pieces = frozenset[Piece]


class NamedPiece(NamedTuple):
    piece: Piece
    chain: Chain
    owner: str | None  # the class, struct or interface that it is a member of


class Evidence:
    def __init__(self, corpus: LadderCorpus) -> None:
        self._corpus = corpus
        self._syntax = corpus.syntax
        self._router = corpus.syntax.router(corpus.tree)
        self._routed = functools.cache(self._find_routed)
        self._bindings = functools.cache(self._find_bindings)
        self._lineage = functools.cache(corpus.lineage)
        self._type_of = functools.cache(self._find_type_of)
        self._definitions: defaultdict[str, list[NamedPiece]] = defaultdict(list)
        for piece in corpus.pieces:
            for name, definition in self._public_definitions(piece):
                self._definitions[name].append(definition)

    def of_question(self, functions: Iterable[Function], calls: Iterable[CertainCall]) -> Pieces:
        """Return all that a context must show, for these functions to be linked by these calls."""
        pieces = {self._corpus.piece_of(function) for function in functions}
        for call in calls:
            pieces |= self._of_call(call)
        for file in {piece.file for piece in pieces}:
            for outer in self._corpus.enclosing_files(file.path):
                pieces |= {p for p in outer.imports if self._has_role(p, "module") and p.words & path_words(file.path)}
        return frozenset(required for piece in pieces for required in piece.required)

    @functools.cache  # noqa: B019
    def _of_call(self, call: CertainCall) -> Pieces:
        caller, callee = self._corpus.piece_of(call.caller), self._corpus.piece_of(call.callee)
        if call.callee.owner is None:
            return self._route(caller, callee, call.callee.name)
        receiver = self._corpus.calls.receiver(call.caller.path, call.site)
        name = self._corpus.calls.node_at(call.caller.path, call.site.at)
        if name.parent is not None and name.parent.type in self._syntax.unparsed:
            receiver = chain_before(name, self._syntax)
        found = self._type_of(caller, receiver[-MAX_CHAIN:], call.callee.owner.name, MAX_DEPTH) or frozenset()
        return found | self._routed(callee, call.callee.owner.name)

    def _find_routed(self, user: Piece, name: str) -> Pieces:
        """Return a name's definition and the imports that lead to it, if the language has a router."""
        if self._router is None:
            return frozenset()
        file = user.file
        files = self._corpus.files
        code = b"".join(file.data[piece.start : piece.end] for piece in (user.header, user) if piece).decode()
        return frozenset(files[path].piece_at(at) for path, at in self._router(file.path, code, name) if path in files)

    def _find_type_of(self, piece: Piece, chain: Chain, wanted: str, depth: int) -> Pieces | None:
        """Return the pieces that show the expression `chain`, in `piece`, to be of the class `wanted`, if any do."""
        found = self._follow_chain(piece, chain, wanted, depth)
        if found is None:
            return None
        # The class may be wrapped in others, such as a project's own `Result`.
        return found.union(*(self._routed(piece, name) for name in chain if name[:1].isupper()))

    def _follow_chain(self, piece: Piece, chain: Chain, wanted: str, depth: int) -> Pieces | None:
        if not chain or depth == 0:
            return None
        before, name = chain[:-1], chain[-1]
        if name in self._syntax.self_names and piece.header and piece.header.container_name:
            name = piece.header.container_name
        if wanted in self._lineage(name):
            return self._inheritance(piece, name, wanted)
        for binding in self._bindings(piece):
            if binding.name != name or binding.is_member != bool(before):
                continue
            if (found := self._type_of(piece, binding.chain[-MAX_CHAIN:], wanted, depth - 1)) is not None:
                return found
        unconfirmed = None
        for definition in self._nearest_definitions(piece, name):
            found = self._type_of(definition.piece, definition.chain[-MAX_CHAIN:], wanted, depth - 1)
            if found is None:
                continue
            found |= {definition.piece}
            if definition.owner is None:
                return found | self._route(piece, definition.piece, name)
            if (holder := self._type_of(piece, before, definition.owner, depth - 1)) is not None:
                return found | holder
            unconfirmed = unconfirmed or found
        # The last name may be a library's, which keeps the type of what it is called on: `get`, `unwrap`.
        shorter = self._type_of(piece, before, wanted, depth)
        return unconfirmed if shorter is None else shorter

    def _inheritance(self, user: Piece, name: str, ancestor: str) -> Pieces:
        """Return the definitions of the classes from `name` up to `ancestor`, with the imports between them."""
        line = [ancestor]
        while child := self._lineage(name)[line[-1]]:
            line.append(child)
        pieces: set[Piece] = set()
        for class_name in reversed(line):
            for definition in self._nearest_definitions(user, class_name)[:1]:
                pieces |= {definition.piece, *self._route(user, definition.piece, class_name)}
                user = definition.piece
        return frozenset(pieces)

    def _route(self, user: Piece, definition: Piece, name: str) -> Pieces:
        """Return the statements that export a name and pass it on, where the user's import does not name its file."""
        file = definition.file
        if self._router is not None:
            return self._routed(user, name)
        if file is user.file:
            return frozenset()
        pieces = {piece for piece in file.imports if name in piece.words}
        stem = path_words(file.path.rpartition("/")[2])
        if not any(name in piece.words and stem <= piece.words for piece in (user, *user.file.imports)):
            for outer in self._corpus.enclosing_files(file.path):
                for piece in outer.imports:
                    if name in piece.words or self._passes_on_module(piece, file.path, user):
                        pieces.add(piece)
        return frozenset(pieces)

    def _passes_on_module(self, piece: Piece, path: str, user: Piece) -> bool:
        """Whether an import statement passes on all of a file, or gives it a name that `user` uses."""
        assert piece.import_statement is not None
        is_used = not user.words.isdisjoint(piece.import_statement.names)
        return (is_used or self._has_role(piece, "wildcard")) and bool(piece.words & path_words(path))

    def _nearest_definitions(self, user: Piece, name: str) -> list[NamedPiece]:
        own_classes = self._lineage(user.header.container_name or "") if user.header else {}
        imported = frozenset().union(*(piece.words for piece in user.file.imports))

        def distance(definition: NamedPiece) -> tuple[bool, ...]:
            file = definition.piece.file
            return (
                definition.piece not in self._routed(user, name),
                definition.owner not in own_classes,
                file is not user.file,
                definition.owner not in user.words,
                not path_words(file.path.rpartition("/")[2]) <= imported,
            )

        others = [
            definition for definition in self._definitions.get(name, ()) if definition.chain or not definition.owner
        ]
        return sorted(others, key=distance)[:MAX_NAMESAKES]

    def _find_bindings(self, piece: Piece) -> list[Binding]:
        found = (binding for node in piece.nodes for binding in bindings_in(node, self._syntax))
        return [binding for binding in found if piece.start <= binding.at < piece.end]

    def _public_definitions(self, piece: Piece) -> Iterator[tuple[str, NamedPiece]]:
        """Yield what other pieces can refer to: all that a piece binds, less the local names of its functions."""
        outline = self._corpus.tree.outlines[piece.file.path]
        functions = [f for f in outline.functions if piece.start <= f.at < piece.end and f.parent is None]
        owner = (piece.header.container_name or None) if piece.header else None
        bindings = self._bindings(piece)
        for binding in bindings:
            is_local = any(f.at < binding.at < f.end for f in functions)
            if binding.is_member or not is_local:
                # The members of a struct or an interface stand in one piece with its name.
                is_inside_type = owner is None and not functions and binding is not bindings[0]
                yield binding.name, NamedPiece(piece, binding.chain, bindings[0].name if is_inside_type else owner)

    @staticmethod
    def _has_role(piece: Piece, role: str) -> bool:
        return piece.import_statement is not None and piece.import_statement.role == role
