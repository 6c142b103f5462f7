"""Builds the LongCodeU samples. Each task's module says how a question is chosen and what its gold is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from more_itertools import roundrobin
from tqdm import tqdm

from dataset_builder.caching import Embedder, TokenCounter
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.longcodeu import ldu
from dataset_builder.suites.longcodeu.audit import check_sample
from dataset_builder.suites.longcodeu.composer import DRA, FAMILIES, SRE, Composer
from dataset_builder.suites.longcodeu.corpus import Corpus
from dataset_builder.suites.longcodeu.ldu import read_pages
from dataset_builder.suites.longcodeu.ledger import BUDGETS, Ledger, Writer
from dataset_builder.suites.suite import BuilderSuite, Part, escape
from lm_eval_longcode.core.sample import DatasetInfo
from lm_eval_longcode.suites.longcodeu import suite

# There is no estimate of the time left: a cell that cannot be filled ends early, and only trying shows which.
_FORMAT = "{l_bar}{bar}| {n_fmt} of at most {total_fmt} samples [{elapsed}]"


@dataclass
class Supplier:
    """Fills some tasks' cells of one bucket."""

    contexts: Iterator[int]  # writes one context at each step
    ledger: Ledger
    subjects: Mapping[str, int]  # by kind, how many things the projects that are large enough have to ask about
    has_ended: bool = False

    def steps(self) -> Iterator[int]:
        yield from self.contexts
        self.has_ended = True
        yield 0

    def written(self, kind: str) -> int:
        return self.ledger.counts[kind] if kind in self.subjects else 0

    def most(self, kind: str) -> int:
        if self.has_ended:
            return self.written(kind)
        return max(self.written(kind), min(self.ledger.target, self.subjects.get(kind, 0)))


def possible_samples(suppliers: Sequence[Supplier], kinds: Sequence[str]) -> int:
    """Return an upper bound. Nothing is asked about twice, so the buckets share a task's subjects."""
    total = 0
    for kind in kinds:
        subjects = max(supplier.subjects.get(kind, 0) for supplier in suppliers)
        written = sum(supplier.written(kind) for supplier in suppliers)
        total += max(written, min(subjects, sum(supplier.most(kind) for supplier in suppliers)))
    return total


def run_suppliers(suppliers: Sequence[Supplier], kinds: Sequence[str]) -> None:
    """Let the buckets take turns, so that the first does not use up a small project's anchors."""
    with tqdm(desc="Composing", total=possible_samples(suppliers, kinds), bar_format=_FORMAT) as bar:
        for _ in roundrobin(*(supplier.steps() for supplier in suppliers)):
            bar.total = possible_samples(suppliers, kinds)
            bar.update(sum(supplier.written(kind) for supplier in suppliers for kind in kinds) - bar.n)


def build_longcodeu(projects: Sequence[Project], settings: Settings) -> Part:
    count = TokenCounter(settings.tokenizer)
    corpora = [Corpus(project, count) for project in tqdm(projects, "Reading functions", unit="project")]
    embedders = [Embedder(name, settings.trust_remote_code) for name in settings.embedders]
    library = {corpus: read_pages(corpus, count) for corpus in corpora} if "ldu" in settings.kinds else {}
    writer = Writer(count)
    asked: set[Hashable] = set()
    dropped: Counter[str] = Counter()
    for corpus in corpora:
        dropped.update({f"anchor: {reason}": n for reason, n in corpus.dropped.items()})

    suppliers = []
    for length in settings.lengths:
        ledger = Ledger(length, settings.samples, asked, dropped)
        composer = Composer(corpora, settings, embedders, ledger, writer)
        suppliers.append(Supplier(composer.contexts(), ledger, _code_subjects(composer.corpora)))
        entries = [page for c in ldu.large_enough(library, length) for page in library[c] if ldu.is_askable(page)]
        suppliers.append(Supplier(ldu.contexts(library, settings, ledger, writer), ledger, {"ldu": len(entries)}))
    run_suppliers(suppliers, settings.kinds)

    samples = [row for kind in settings.kinds for row in writer.samples(kind)]
    used = {row["context_id"] for row in samples}
    contexts = {key: row for key, row in writer.contexts.items() if key in used}
    return Part(
        samples=samples,
        tables={"contexts": contexts, "projects": writer.projects},
        sources=sorted({row["repo"] for row in samples}),
        dropped=dropped,
    )


def _code_subjects(corpora: Sequence[Corpus]) -> dict[str, int]:
    """Return how many functions each code task could ask about. Most of the tasks need a docstring."""
    functions = sum(len(corpus.units) for corpus in corpora)
    documented = sum(len(corpus.anchors) for corpus in corpora)
    return {"cu_p": functions, "cu_dfa": functions} | dict.fromkeys(
        ("cu_sa", *FAMILIES[DRA], *FAMILIES[SRE]), documented
    )


def _card(info: DatasetInfo) -> str:
    settings = info.build.get("settings", {})
    embedders = escape(" and ".join(settings.get("embedders", ())))
    return (
        "The `longcodeu` tasks follow the method of LongCodeU. The data is not that benchmark's own, so its scores\n"
        "are not that benchmark's. `prompt` is the user message. A context is whole files of one project, without\n"
        f"docstrings; its length is counted with {escape(settings.get('tokenizer'))}.\n"
        f"SRE gold is model-labelled: it is what {embedders} rank as most similar.\n"
        "All other gold comes from static analysis."
    )


LONGCODEU = BuilderSuite(
    suite=suite.LONGCODEU,
    build=build_longcodeu,
    needs="LongCodeU needs 30 or more Python functions in files that import each other.",
    check_sample=check_sample,
    card=_card,
    citations=(
        "LongCodeU: Benchmarking Long-Context Language Models on Long Code Understanding. ACL 2025, arXiv:2503.04359.",
    ),
    languages=("python",),
    default_lengths=tuple(BUDGETS),
    default_samples=100,
)
