"""Fills one bucket of the seven code tasks, with as many questions on each context as it can carry."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from more_itertools import roundrobin

from dataset_builder.caching import Embedder
from dataset_builder.languages.python.units import File, Unit
from dataset_builder.settings import Settings
from dataset_builder.suites.choosing import cap
from dataset_builder.suites.longcodeu import cu_dfa, cu_p, cu_sa, dra, sre
from dataset_builder.suites.longcodeu.context import MIN_FUNCTIONS, Context, grow
from dataset_builder.suites.longcodeu.corpus import Corpus
from dataset_builder.suites.longcodeu.ledger import Ledger, Question
from lm_eval_longcode.core.layout import file_spans
from lm_eval_longcode.suites.longcodeu.rendering import (
    ContextRow,
    LongCodeURow,
    ProjectRow,
    render_anchor,
    render_context,
)

# The tasks of a family are asked together or not at all. It goes by the name of its first.
DRA, SRE = "dra_t1", "sre_t1"
FAMILIES = {
    DRA: ("dra_t1", "dra_t2"),
    SRE: ("sre_t1", "sre_t2"),
    "cu_p": ("cu_p",),
    "cu_dfa": ("cu_dfa",),
    "cu_sa": ("cu_sa",),
}


class Demand(NamedTuple):
    """What a context must carry to be written."""

    families: int
    needs_dra: bool

    def is_met_by(self, kinds: Collection[str]) -> bool:
        return len(FAMILIES.keys() & kinds) >= self.families and (DRA in kinds or not self.needs_dra)


def whole_families(kinds: Collection[str]) -> set[str]:
    return {kind for family in FAMILIES.values() if set(family).issubset(kinds) for kind in family}


def place(context: Context, questions: Sequence[Question], demand: Demand, ledger: Ledger) -> int:
    """Return the number of samples that were written."""
    if not demand.is_met_by({question.kind for question in questions}):
        return 0
    repo = context.corpus.name
    sources = context.corpus.tree.texts
    project = ProjectRow(edits={file.path: file.edits for file in context.files}, pages=[])
    context_row = ContextRow(
        files=[file.path for file in context.files], cuts={file.path: edits for file, edits in context.cuts.items()}
    )
    text = render_context(context_row, project, sources)
    spans = file_spans(text)
    measured = {}
    for question in questions:
        gold = context.locate(question.gold, spans)
        row = LongCodeURow(
            anchor=question.anchor,
            gold=[*gold] if question.is_ranked else [*sorted(gold)],
            neutral=[*context.locate(question.neutral, spans)],
            elsewhere=question.elsewhere,
        )
        anchor = render_anchor(question.kind, question.anchor, project, sources)
        if sample := ledger.measure(question, repo, row, text, anchor):
            measured[question.kind] = sample
    kinds = whole_families(measured)
    if not demand.is_met_by(kinds):
        return 0
    ledger.tables.projects[repo]["edits"] |= project["edits"]
    return ledger.write(context_row, text, [sample for kind, sample in measured.items() if kind in kinds])


class Round(NamedTuple):
    around_dra: bool  # whether each context is grown around the anchor of a DRA question
    may_lack: int  # how many of the families that still need samples a context may be without


# The early rounds take only the contexts that many tasks can share.
ROUNDS = [Round(around_dra, may_lack) for around_dra in (True, False) for may_lack in (0, 1, 4)]
MAX_FAILURES = {"8k": 150, "16k": 40}  # in a row, after which a project leaves a round
DEFAULT_MAX_FAILURES = 15
MAX_SHARE = 0.12
ORDERS = 60  # orders of the files, of which the one that spreads depth best is taken


class Composer:
    def __init__(
        self, corpora: Sequence[Corpus], settings: Settings, embedders: Sequence[Embedder], ledger: Ledger
    ) -> None:
        self._settings = settings
        self._embedders = embedders
        self._ledger = ledger
        self._rng = settings.random("code", ledger.length)
        self._most_per_project = cap(MAX_SHARE, ledger.target, len(corpora))
        # The shortest bucket barely holds enough functions, so it is filled up and takes no large files.
        self._is_tight = ledger.length == dra.TIGHT_BUCKET
        large = [corpus for corpus in corpora if corpus.total_tokens(corpus.files.values()) > ledger.min_tokens]
        self.corpora = self._rng.sample(large, len(large))

    def contexts(self) -> Iterator[int]:
        """Write one context at each step, and yield its number of samples. Projects take turns."""
        for current in ROUNDS:
            yield from roundrobin(*(self._supply(corpus, current) for corpus in self.corpora))

    def open_families(self, corpus: Corpus) -> list[str]:
        """Return the families that still need samples, and may take them from this project."""
        ledger = self._ledger
        return [
            family
            for family, kinds in FAMILIES.items()
            if set(kinds).intersection(self._settings.kinds)
            and ledger.counts[family] < ledger.target
            and ledger.by_repo[family, corpus.name] < self._most_per_project
        ]

    def _wanted_families(self, corpus: Corpus, current: Round) -> list[str]:
        families = self.open_families(corpus)
        if current.around_dra:
            return families if DRA in families else []
        return [family for family in families if family != DRA]

    def _supply(self, corpus: Corpus, current: Round) -> Iterator[int]:
        if current.around_dra and DRA not in self.open_families(corpus):
            return
        centres = dra.usable_anchors(corpus) if current.around_dra else corpus.anchors or corpus.units
        ledger, failures = self._ledger, 0
        for centre in self._rng.sample(centres, len(centres)):
            families = self._wanted_families(corpus, current)
            if not families or failures > MAX_FAILURES.get(ledger.length, DEFAULT_MAX_FAILURES):
                return
            core = self._dra_core(corpus, centre) if current.around_dra else [centre.file]
            if not core or corpus.total_tokens(core) > ledger.max_tokens or any(file.outline.misread for file in core):
                continue
            demand = Demand(families=max(1, len(families) - current.may_lack), needs_dra=current.around_dra)
            written = self._attempt(corpus, core, centre if current.around_dra else None, families, demand)
            if written:
                failures = 0
                yield written
            else:
                failures += 1

    def _dra_core(self, corpus: Corpus, anchor: Unit) -> list[File]:
        """Return the anchor's file and those of its callees that fit, or nothing if the anchor cannot serve now."""
        callees = corpus.callees[anchor].direct
        core = [anchor.file]
        for callee in self._rng.sample(callees, len(callees)):
            if callee.file not in core and corpus.total_tokens([*core, callee.file]) <= self._ledger.max_tokens:
                core.append(callee.file)
        gold = [callee for callee in callees if callee.file in core]
        if len(gold) < dra.MIN_GOLD or sum(len(unit.text) for unit in gold) > self._ledger.max_answer_characters:
            return []
        return core if dra.keeps_balance(gold, self._ledger) and self._ledger.is_new(DRA, anchor) else []

    def _grow_context(self, corpus: Corpus, core: list[File], dra_anchor: Unit | None) -> Context | None:
        ledger = self._ledger
        limit = ledger.max_tokens if self._is_tight else ledger.random_limit(self._rng)
        files = grow(corpus, core, limit, self._rng, dense=self._is_tight)
        context = Context(corpus, files, [dra_anchor] if dra_anchor else [])
        if len(context.units) <= MIN_FUNCTIONS or corpus.total_tokens(files) <= ledger.min_tokens:
            ledger.drop("context", "under 30 functions, or too short")
            return None
        if dra_anchor and (fault := context.twin_fault(dra_anchor)):
            ledger.drop("dra", fault)
            return None
        return context

    def _attempt(
        self, corpus: Corpus, core: list[File], dra_anchor: Unit | None, families: list[str], demand: Demand
    ) -> int:
        """Grow one context and ask all that it can carry. Return the number of samples that were written."""
        ledger, rng = self._ledger, self._rng
        context = self._grow_context(corpus, core, dra_anchor)
        # DRA is tried before the dearer SRE, and asked again once the second anchor is cut out.
        if context is None or (dra_anchor and not dra.ask(context, dra_anchor, ledger)):
            return 0
        questions: list[Question] = []
        if SRE in families:
            dra_gold = corpus.callees[dra_anchor].direct if dra_anchor else []
            if found := sre.ask(context, dra_gold, self._embedders, ledger, rng):
                sre_anchor, questions = found
                context = Context(corpus, context.files, [*context.anchors, sre_anchor])
            elif demand.families == len(families):
                return 0
        if not context.parses():
            ledger.drop("context", "a file does not parse after the cut")
            return 0
        if dra_anchor:
            questions += dra.ask(context, dra_anchor, ledger)
        self._spread_depths(context, questions)
        if "cu_p" in families:
            questions += cu_p.ask(context, ledger)
        if "cu_dfa" in families:
            questions += cu_dfa.ask(context, ledger, rng)
        if "cu_sa" in families:
            questions += cu_sa.ask(context, ledger, rng)
        return place(context, questions, demand, ledger)

    def _spread_depths(self, context: Context, questions: Sequence[Question]) -> None:
        """Order the files so that the questions' gold stands where their tasks have least."""

        def cost(order: list[File]) -> int:
            return sum(self._ledger.count_at_depth(q.kind, context.rough_depth(q.gold, order)) ** 2 for q in questions)

        context.files = min((self._rng.sample(context.files, len(context.files)) for _ in range(ORDERS)), key=cost)
