"""Builds the GraphCode questions: their gold and neutral names, the filters that drop unfair ones, an even sample."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from tqdm import tqdm

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.graph import CallGraph, Direction
from dataset_builder.analysis.outline import Function
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.choosing import cap, mixed, whose_turn
from dataset_builder.suites.graphcode.audit import check_sample
from dataset_builder.suites.suite import UNSCORABLE, BuilderSuite, Part, Row
from lm_eval_longcode.agent.wording import TURN_BUDGET
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.sample import Entry
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites import KINDS, Kind
from lm_eval_longcode.suites.graphcode import suite
from lm_eval_longcode.suites.graphcode.rendering import GraphCodeRow, HopsRow, TreeRow, render_sample
from lm_eval_longcode.suites.stored import AnchorRow, sample_hash


@dataclass(frozen=True)
class GraphQuestion:
    graph: CallGraph
    anchor: Function
    direction: Direction
    hops: tuple[list[Function], ...]  # the functions that firm edges first reach at each hop

    @property
    def names(self) -> list[list[str]]:
        """The gold names, hop by hop. A name stands at the first hop that reaches it."""
        first = {f.name for f in self.hops[0]}
        return [sorted(first), *(sorted({f.name for f in hop} - first) for hop in self.hops[1:])]

    @property
    def gold(self) -> list[str]:
        return [name for hop in self.names for name in hop]

    @property
    def followed(self) -> list[Function]:
        """The functions whose calls, or callers, make the answer."""
        return [self.anchor, *(function for hop in self.hops[:-1] for function in hop)]

    @property
    def written_neutral(self) -> list[str]:
        """The neutral names without the calls that the language makes, which are much the same for every question."""
        return self._other_names(self.graph.within(self.anchor, self.direction, len(self.hops)))

    @functools.cached_property
    def reached(self) -> set[Function]:
        """All that may be an answer, also through the calls that the language makes."""
        return self.graph.within_any(self.anchor, self.direction, len(self.hops))

    @property
    def neutral(self) -> list[str]:
        return self._other_names(self.reached)

    def _other_names(self, functions: Collection[Function]) -> list[str]:
        """Return the names that are not gold. A model may name a constructor by its class."""
        classes = {f.owner.name for f in functions if f.role == "constructor" and f.owner}
        return sorted(({f.name for f in functions} | classes) - set(self.gold))

    @property
    def needs_other_file(self) -> bool:
        """Whether the anchor's file alone cannot give the whole answer."""
        needed = self.hops if self.direction == "upstream" else self.hops[:1]
        return any(function.path != self.anchor.path for hop in needed for function in hop)


def ask(graph: CallGraph, anchor: Function, direction: Direction, depth: int) -> GraphQuestion:
    distances = walk_hops([anchor], graph.firm[direction].__getitem__, depth)
    hops = tuple([f for f, distance in distances.items() if distance == hop] for hop in range(1, depth + 1))
    return GraphQuestion(graph, anchor, direction, hops)


MIN_GOLD, MAX_GOLD = 2, 20
MAX_ANCHOR_CHARACTERS = 6000
MIN_NAME_LENGTH = 3
_GENERIC = {"main", "run", "get", "call", "inner", "wrapper", "wrapped", "decorator", "callback", "func", "fn"}
_GENERIC |= {"handler", "helper", "init", "default", "execute", "process", "handle"}


def _forgives_a_mistake(question: GraphQuestion) -> bool:
    """Whether a call that goes elsewhere, such as `table.get(key)`, has the name of a function that is implied.

    An answer holds bare names, so it could not be told whether that name is a mistake.
    """
    if question.direction == "upstream":
        return False
    sites = (site for f in question.followed for site in question.graph.outlines[f.path].sites if site.holder is f)
    implied = {function.name for function in question.reached}.difference(question.gold, question.written_neutral)
    return any(site.is_call and site.name in implied for site in sites)


def _has_ambiguous_anchor(question: GraphQuestion) -> bool:
    anchor = question.anchor
    twins = [f for f in question.graph.named[anchor.name] if (f.path, f.qualname) == (anchor.path, anchor.qualname)]
    # With a namesake in the gold, repeating the anchor's name would earn credit.
    return len(twins) > 1 or anchor.name in question.gold


def _has_generic_name(question: GraphQuestion) -> bool:
    name = question.anchor.name.strip("_")
    return name in _GENERIC or len(name) < MIN_NAME_LENGTH


FILTERS: dict[str, Callable[[GraphQuestion], bool]] = {
    "constructor, property or dunder": lambda q: q.anchor.role not in ("plain", "member"),
    "nested function": lambda q: q.anchor.parent is not None,
    "object member": lambda q: q.anchor.role == "member" and q.direction == "upstream",
    "stub": lambda q: q.anchor.stub,
    "builtin name": lambda q: q.anchor.name in q.graph.rules.builtin_names,
    "generic name": _has_generic_name,
    "anchor too long": lambda q: q.anchor.end - q.anchor.start > MAX_ANCHOR_CHARACTERS,
    "ambiguous anchor": _has_ambiguous_anchor,
    "result too small": lambda q: len(q.gold) < MIN_GOLD,
    "result too large": lambda q: len(q.gold) > MAX_GOLD,
    "empty second hop": lambda q: not q.names[-1],
    "dynamic dispatch": lambda q: q.graph.hides_calls(q.followed, q.direction),
    "more neutral than gold": lambda q: len(q.written_neutral) > len(q.gold),
    "calls that the language makes": lambda q: q.graph.is_too_much(q.reached) or _forgives_a_mistake(q),
}
DUPLICATE = "duplicate"  # the same gold as an earlier question of the tree and stratum


def first_fault(question: GraphQuestion) -> str | None:
    return next((name for name, drops in FILTERS.items() if drops(question)), None)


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
