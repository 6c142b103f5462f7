"""Builds CodeReach: groups of renamed functions with their probes, set into contexts of every length."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice

from more_itertools import roundrobin
from tqdm import tqdm

from dataset_builder.caching import TokenCounter
from dataset_builder.excerpts import ProjectTable, ShownProject, read_corpora
from dataset_builder.excerpts.corpus import runs_of
from dataset_builder.excerpts.renaming import name_pool
from dataset_builder.settings import Settings
from dataset_builder.sources.selection import Project
from dataset_builder.suites.codereach.audit import check_dataset, check_sample, own_size, question_of
from dataset_builder.suites.codereach.contexts import ReachComposer, ReachContext
from dataset_builder.suites.codereach.groups import GROUP_SIZE, Group, GroupChooser, NamedGroup, name_group
from dataset_builder.suites.codereach.probes import DEPTH_BINS, PROBE_KINDS
from dataset_builder.suites.suite import BuilderSuite, Part, Row
from lm_eval_longcode.core.sample import DatasetInfo, Entry
from lm_eval_longcode.suites.codereach import suite
from lm_eval_longcode.suites.codereach.rendering import ReachContextRow, ReachRows
from lm_eval_longcode.suites.tasks import task_name

# How many groups share a context. More would leave no room to place each at its depth.
GROUPS_OF_A_SHORT_CONTEXT, GROUPS_OF_A_LONG_CONTEXT = {"2k": 1, "4k": 2, "8k": 4, "16k": 6}, 12


def build_reach(projects: Sequence[Project], settings: Settings) -> Part:
    count = TokenCounter(settings.tokenizer)
    corpora = read_corpora(projects)
    shown = {language: [ShownProject(corpus, {}, False, count) for corpus in own] for language, own in corpora.items()}
    dropped: Counter[str] = Counter()
    chooser, table = GroupChooser(shown, settings, count, dropped), ProjectTable()
    chosen = {kind.name: chooser.choose(kind) for kind in PROBE_KINDS if kind.name in settings.kinds}
    rows = ReachRows(projects=table.projects, groups={}, contexts={})
    samples: defaultdict[str, list[Row]] = defaultdict(list)  # by `question_id`
    for place, (language, own) in enumerate(sorted(shown.items())):
        groups = list(_name_groups(chosen, own, place, table, settings, count))
        composer = ReachComposer(own, count)
        for length in tqdm(settings.lengths, f"Composing {language}", unit="length"):
            for batch in _batches(groups, GROUPS_OF_A_SHORT_CONTEXT.get(length, GROUPS_OF_A_LONG_CONTEXT)):
                for context in composer.compose(batch, length, settings.random("filler", length, batch[0].id)):
                    for sample in _write(context, length, rows, table):
                        samples[sample["question_id"]].append(sample)
    # A group's lengths stand together, so that a prefix of a task takes whole ladders.
    ids = [_question_id(kind, number) for kind in settings.kinds for number in range(len(chosen[kind]))]
    ordered = [sample for question_id in ids for sample in samples[question_id]]
    sources = {project["source"] for project in table.projects}
    return Part(ordered, {"reach": rows}, sources, dropped, list(_shortfalls(chosen, ordered, settings)))


def _question_id(kind: str, number: int) -> str:
    return f"{kind}-{number:03d}"


def _name_groups(
    chosen: Mapping[str, Sequence[Group]],
    projects: Sequence[ShownProject],
    first_bin: int,
    table: ProjectTable,
    settings: Settings,
    count: TokenCounter,
) -> Iterator[NamedGroup]:
    """Yield one language's groups, with the tasks taking turns. Neighbours share contexts, so their depths differ."""
    own = [[(n, group) for n, group in enumerate(groups) if group.project in projects] for groups in chosen.values()]
    turns = list(roundrobin(*own))
    rng = settings.random("names", projects[0].language)
    names = iter(name_pool([project.corpus for project in projects], rng, GROUP_SIZE * len(turns)))
    for place, (number, group) in enumerate(turns):
        depth = round(((first_bin + 2 * place) % DEPTH_BINS + rng.uniform(0.3, 0.7)) / DEPTH_BINS, 3)
        question_id = _question_id(group.kind.name, number)
        yield name_group(question_id, group, list(islice(names, GROUP_SIZE)), depth, table, count, rng)


def _batches(groups: Sequence[NamedGroup], most: int) -> list[Sequence[NamedGroup]]:
    """Cut the groups into as few runs as can be, of about equal size."""
    runs = math.ceil(len(groups) / most)
    return [groups[math.ceil(n * len(groups) / runs) : math.ceil((n + 1) * len(groups) / runs)] for n in range(runs)]


def _write(context: ReachContext, length: str, rows: ReachRows, table: ProjectTable) -> Iterator[Row]:
    """Add a context and its groups to the rows, and yield its samples."""
    parts: list[str | list[int]] = [
        part.id if isinstance(part, NamedGroup) else [*table.numbers(part.project, part.file), *runs_of(part.pieces)]
        for part in context.parts
    ]
    context_id = f"{length}-{context.texts.hash[:10]}"
    rows["contexts"][context_id] = ReachContextRow(parts=parts, hash=context.texts.hash)
    for named, distances in context.distances.items():
        rows["groups"][named.id] = named.row
        kind, _, number = named.id.rpartition("-")
        entry = Entry(
            id=f"{kind}-{length}-{number}",
            kind=kind,
            repo=named.group.project.source,
            language=named.group.project.dialect,
            context_id=context_id,
            max_gen_toks=0,
            length=length,
            prompt_tokens=context.tokens,
            depth=named.depth,
            question_id=named.id,
        )
        yield asdict(entry) | {"distances": distances}


def _shortfalls(chosen: Mapping[str, Sequence[Group]], samples: Sequence[Row], settings: Settings) -> Iterator[str]:
    for kind, groups in chosen.items():
        if len(groups) < settings.samples:
            yield (
                f"{task_name(kind)} has {len(groups)} of {settings.samples} groups. A group takes {GROUP_SIZE} short "
                f"functions of one project, in two or more files, with different parameters and "
                f"{PROBE_KINDS[kind].needs}, and no function serves twice. Add sources, or ask for fewer --samples."
            )
    total, made = sum(map(len, chosen.values())), Counter(sample["length"] for sample in samples)
    for length in settings.lengths:
        if made[length] < total:
            yield (
                f"At {length}, {total - made[length]} of {total} CodeReach groups have no context, since the sources "
                "have too little other code in their language. Add sources, or leave the length out of --lengths."
            )


def _card(info: DatasetInfo) -> str:
    return (
        "The `codereach` tasks are scored by likelihood, and have no reply. A model reads a `text` of the config\n"
        "`contexts` and then the row's `question`, in which each of `probes` has its target at `question[start:end]`.\n"
        "The gain is a target's bits after the text of `twin_id`, less its bits after that of `context_id`. A group's\n"
        "rows at all lengths share a `question_id`.\n"
        "**The code was altered**: files are cut to excerpts, comments and docstrings are removed, and the probed\n"
        "functions have new names. It is not its authors' code as they published it, and does not run."
    )


CODEREACH = BuilderSuite(
    suite=suite.CODEREACH,
    build=build_reach,
    needs="CodeReach needs 12 short functions with different parameters in one project, and other code around them.",
    check_sample=check_sample,
    question_of=question_of,
    own_size=own_size,
    check_dataset=check_dataset,
    card=_card,
    default_samples=120,
    is_default=False,
)
