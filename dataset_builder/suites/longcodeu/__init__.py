"""Builds the LongCodeU samples. Each task's module says how a question is chosen and what its gold is."""

from collections.abc import Sequence

from more_itertools import roundrobin
from tqdm import tqdm

from dataset_builder.caching import Embedder, TokenCounter
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.longcodeu import ldu
from dataset_builder.suites.longcodeu.audit import check_sample
from dataset_builder.suites.longcodeu.composer import Composer
from dataset_builder.suites.longcodeu.corpus import Corpus
from dataset_builder.suites.longcodeu.ledger import Ledger, Tables
from dataset_builder.suites.suite import BuilderSuite, Part, escape
from lm_eval_longcode.core.sample import DatasetInfo
from lm_eval_longcode.suites.longcodeu import suite


def build_longcodeu(projects: Sequence[Project], settings: Settings) -> Part:
    count = TokenCounter(settings.tokenizer)
    corpora = [Corpus(project, count) for project in tqdm(projects, "Reading functions", unit="project")]
    embedders = [Embedder(name, settings.trust_remote_code) for name in settings.embedders]
    library = {corpus: ldu.read_pages(corpus, count) for corpus in corpora} if "ldu" in settings.kinds else {}
    tables = Tables(count)
    for corpus in corpora:
        tables.dropped.update({f"anchor: {reason}": n for reason, n in corpus.dropped.items()})

    suppliers = []
    for length in settings.lengths:
        ledger = Ledger(length, settings.samples, tables)
        suppliers.append(Composer(corpora, settings, embedders, ledger).contexts())
        suppliers.append(ldu.contexts(library, settings, ledger))
    # The buckets take turns, so that the first does not use up a small project's anchors. Only trying shows how many
    # samples the sources can give, so the progress has no total.
    with tqdm(desc="Composing", unit="sample") as progress:
        for written in roundrobin(*suppliers):
            progress.update(written)
    samples = [row for kind in settings.kinds for row in tables.samples(kind)]
    used = {row["context_id"] for row in samples}
    contexts = {key: row for key, row in tables.contexts.items() if key in used}
    sources = {row["repo"] for row in samples}
    return Part(samples, {"contexts": contexts, "projects": tables.projects}, sources, tables.dropped)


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
    default_samples=100,
)
