"""Asks the language server whether a context, with nothing else, gives its questions' gold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.ladder.code.calls import Calls
from dataset_builder.ladder.contexts.composing import LadderContext
from dataset_builder.ladder.kinds.kind import LadderKind
from dataset_builder.ladder.question import LadderQuestion
from lm_eval_longcode.core.layout import split_files


def unsupported_questions(contexts: Sequence[LadderContext], kinds: Mapping[str, LadderKind]) -> set[LadderQuestion]:
    """Return the questions whose gold comes out otherwise. Each context holds the questions of one project."""
    failed = set()
    for context, graph in zip(contexts, CallGraph.of_many([_tree_of(context) for context in contexts]), strict=True):
        calls = Calls(graph)
        functions = {(function.path, function.qualname): function for function in calls.ordinary}
        for question in context.questions:
            shown_name = question.project.shown_qualname
            anchor = functions.get((question.anchor.path, shown_name(question.anchor)))
            found = kinds[question.kind].solve(calls, anchor, question.parameter).gold if anchor else ()
            if {(f.path, f.qualname) for f in found} != {(f.path, shown_name(f)) for f in question.gold}:
                failed.add(question)
    return failed


def _tree_of(context: LadderContext) -> CodeTree:
    """Return the files of the questions' project as the context's text has them, and no configuration."""
    corpus = context.questions[0].project.corpus
    prefix = f"{corpus.folder}/"
    texts = {
        path.removeprefix(prefix): f"{text}\n" for path, text in split_files(context.text) if path.startswith(prefix)
    }
    return CodeTree(corpus.language, dict(sorted(texts.items())), folder_name=corpus.folder)
