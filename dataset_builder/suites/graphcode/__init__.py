"""Builds the GraphCode questions: a call graph, named filters, and an even sample."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from tqdm import tqdm

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.choosing import cap, mixed, whose_turn
from dataset_builder.suites.graphcode.audit import check_sample
from dataset_builder.suites.graphcode.questions import DUPLICATE, FILTERS, GraphQuestion, ask, first_fault
from dataset_builder.suites.suite import UNSCORABLE, BuilderSuite, Part, Row
from lm_eval_longcode.agent.wording import TURN_BUDGET
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import Entry
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.graphcode import suite
from lm_eval_longcode.suites.graphcode.rendering import GraphCodeRow, HopsRow, TreeRow, render_sample
from lm_eval_longcode.suites.stored import AnchorRow, sample_hash

MAX_SHARE = 0.2
WEIGHTS = {"python": 52 / 48}  # beside each other language; that is the published benchmark's share


class SourceGraph(NamedTuple):
    source: str
    language: str
    date: str | None
    graph: CallGraph

    @property
    def context_id(self) -> str:
        return self.graph.tree.hash[:16]


def build_graphcode(projects: Sequence[Project], settings: Settings) -> Part:
    trees = [
        SourceGraph(project.source.name, language, project.source.date, CallGraph(code))
        for project in tqdm(projects, "Call graphs", unit="project")
        for language, code in project.code.items()
    ]
    dropped = Counter(dict.fromkeys([*FILTERS, DUPLICATE], 0))
    most_per_project = cap(MAX_SHARE, settings.graph_samples, len(projects))
    samples: list[Row] = []
    for kind in settings.kinds:
        shuffled = settings.random(kind).sample(trees, len(trees))
        queues = {tree: _queue(tree, KINDS[kind], settings, dropped) for tree in shuffled}
        given: list[SourceGraph] = []
        while len(given) < settings.graph_samples:
            tree = whose_turn((tree for tree in queues if queues[tree]), given, most_per_project, WEIGHTS)
            if tree is None:
                break
            given.append(tree)
            samples.append(_row(tree, kind, queues[tree].pop(0)))
    tables = {tree.context_id: TreeRow(files=list(tree.graph.tree.texts), hash=tree.graph.tree.hash) for tree in trees}
    return Part(samples, {"trees": tables}, {row["repo"] for row in samples}, dropped)


def _queue(tree: SourceGraph, kind: Kind, settings: Settings, dropped: Counter[str]) -> list[GraphQuestion]:
    """Return a tree's fair questions, in the order in which to take them. An easy one needs no other file."""
    assert kind.direction is not None
    functions = tree.graph.functions
    by_gold: dict[frozenset[str], GraphQuestion] = {}
    for anchor in settings.random(kind.name, tree.source).sample(functions, len(functions)):
        question = ask(tree.graph, anchor, kind.direction, kind.hops)
        if fault := first_fault(question):
            dropped[fault] += 1
        elif frozenset(question.gold) in by_gold:
            dropped[DUPLICATE] += 1
        elif kind.grade(kind.format_reply(question.gold), Gold(question.gold, question.neutral)).scores["score"] != 1:
            dropped[UNSCORABLE] += 1
        else:
            by_gold[frozenset(question.gold)] = question
    hard = [question for question in by_gold.values() if question.needs_other_file]
    return mixed(hard, [question for question in by_gold.values() if not question.needs_other_file])


def _row(tree: SourceGraph, kind: str, question: GraphQuestion) -> Row:
    anchor = question.anchor
    repo = tree.source
    label = re.sub(r"[^\w.-]+", "__", f"{repo}/{anchor.name}/{question.direction}/{len(question.hops)}hop")
    entry = Entry(
        id=f"{label}_{text_hash(f'{repo} {anchor.path} {anchor.qualname}')[:6]}",
        kind=kind,
        repo=repo,
        language=tree.graph.tree.dialect.name,
        context_id=tree.context_id,
        max_gen_toks=TURN_BUDGET,
    )
    row = GraphCodeRow(
        anchor=AnchorRow(name=anchor.name, qualname=anchor.qualname, path=anchor.path, span=[anchor.start, anchor.end]),
        gold=_hops_row(question),
        neutral=question.neutral,
        date=tree.date,
    )
    return {**asdict(entry), **row, "hash": sample_hash(render_sample(entry, row, tree.graph.tree.texts))}


def _hops_row(question: GraphQuestion) -> HopsRow:
    names = [*question.names, []]  # A question of one hop has an empty second one.
    files = [*(sorted({function.path for function in hop}) for hop in question.hops), []]
    return HopsRow(hop_1=names[0], hop_1_files=files[0], hop_2=names[1], hop_2_files=files[1])


_CARD = (
    "The `graphcode` tasks follow the method of GraphCode-Bench. The data is not that benchmark's own, so its scores\n"
    "are not that benchmark's. `prompt` is the first user message, and the config `files` holds the trees that the\n"
    "tools show. Gold comes from static analysis."
)


GRAPHCODE = BuilderSuite(
    suite=suite.GRAPHCODE,
    build=build_graphcode,
    needs="GraphCode needs functions that call each other.",
    check_sample=check_sample,
    card=lambda info: _CARD,
    citations=(
        "Vittorio Rossi. GraphCode-Bench: Evaluating LLMs on Agentic Call-Graph Reasoning. 2026.\n"
        "  https://huggingface.co/datasets/VittorioRossi/GraphCode-Bench-500-v0",
    ),
    wanted=lambda settings: {None: settings.graph_samples},
)
