"""Turns a build's sources into the projects that contexts show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from tqdm import tqdm

from dataset_builder.core.settings import Settings
from dataset_builder.core.tokens import TokenCounter
from dataset_builder.ladder.code.corpus import LadderCorpus
from dataset_builder.ladder.code.project import ShownProject
from dataset_builder.ladder.code.renaming import name_pool, new_names
from dataset_builder.sources.project import Project


def show_projects(
    projects: Sequence[Project], settings: Settings, count: TokenCounter
) -> dict[str, list[ShownProject]]:
    """Analyse each project, and rename its functions from its language's pool. Return them by language."""
    corpora: defaultdict[str, list[LadderCorpus]] = defaultdict(list)
    for project in tqdm(projects, "Resolving calls", unit="project"):
        for language, tree in project.code.items():
            corpus = LadderCorpus(project.source.name, tree)
            if corpus.calls.ordinary:
                corpora[language].append(corpus)
    shown: defaultdict[str, list[ShownProject]] = defaultdict(list)
    for language, group in corpora.items():
        pool = name_pool(group, settings.random("names", language))
        for corpus in tqdm(group, "Renaming", unit="project"):
            names = new_names(corpus, pool, settings.random("names", language, corpus.source))
            shown[language].append(ShownProject(corpus, names, settings.names == "replaced", count))
    return shown
