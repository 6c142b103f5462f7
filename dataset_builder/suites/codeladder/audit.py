"""The checks that hold for every kind of question. All but that of the names read the rendered prompts alone."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts.corpus import cleaning_edits
from dataset_builder.excerpts.renaming import foreign_names
from dataset_builder.languages import builder_language_of
from dataset_builder.suites.codeladder.choosing import LADDER_KINDS
from dataset_builder.suites.codeladder.contexts import DEPTH_BINS, LEAST_SHARE, MOST_SHARE
from dataset_builder.suites.codeladder.question import definition_in, files_in
from dataset_builder.suites.suite import Fault, Tally
from lm_eval_longcode.core.hashing import text_hash
from lm_eval_longcode.core.layout import edited, split_files
from lm_eval_longcode.core.sample import WINDOWS, Sample
from lm_eval_longcode.datasets import Dataset
from lm_eval_longcode.datasets.recipe import Recipe
from lm_eval_longcode.suites.codeladder.rendering import LadderProjectRow


def check_sample(sample: Sample, siblings: Sequence[Sample]) -> Iterator[str]:
    entry = sample.entry
    needed = (entry.prompt_tokens or 0) + entry.max_gen_toks
    if not LEAST_SHARE <= needed / WINDOWS[str(entry.length)] <= MOST_SHARE:
        yield f"prompt and budget are {needed} tokens, which is outside its length"
    if sample is siblings[0]:
        yield from check_context(sample.context)
    if both := set(sample.gold) & set(sample.neutral):
        yield f"{min(both)} is both gold and neutral"
    gold = {}
    for name in sample.gold:
        if found := definition_in(sample.context, name):
            gold[name] = found
        else:
            yield f"{name} is not defined exactly once in the context"
    yield from LADDER_KINDS[entry.kind].audit(sample, gold)


def check_context(context: str) -> Iterator[str]:
    for path, text in files_in(context).items():
        if fault := parse_fault(path, text) or _comment_fault(path, text):
            yield fault
    if len(files_in(context)) != len(split_files(context)):
        yield "two files have the same path"


@functools.lru_cache(maxsize=16384)
def parse_fault(path: str, text: str) -> str | None:
    language = builder_language_of(path)
    is_valid = language is not None and language.ladder.is_valid(path, text, language.parse(path, text.encode()))
    return None if is_valid else f"{path} does not parse"


@functools.lru_cache(maxsize=4096)
def _comment_fault(path: str, text: str) -> str | None:
    language = builder_language_of(path)
    return (
        f"{path} has a comment or a docstring" if language and cleaning_edits(language, path, text.encode()) else None
    )


def question_of(sample: Sample) -> Hashable:
    """Return what a question keeps at every length: its text, gold and neutral names, and any depth bin."""
    entry = sample.entry
    depth_bin = int((entry.depth or 0) * DEPTH_BINS) if LADDER_KINDS[entry.kind].is_placed else None
    return text_hash(sample.question), sample.gold, sample.neutral, depth_bin


def own_size(sample: Sample) -> int:
    """Return how many characters of its own project's code a sample shows."""
    folder = sample.gold[0].partition("/")[0]
    return sum(len(text) for path, text in files_in(sample.context).items() if path.startswith(f"{folder}/"))


def check_names(
    dataset: Dataset,
    projects_of: Callable[[Recipe], Iterable[LadderProjectRow]] = lambda r: r.table("ladder")["projects"],
) -> Iterator[Fault | Tally]:
    """A prompt does not tell which of its names are new, so this reads the recipe's table of them."""
    if not isinstance(dataset, Recipe):
        yield Tally("check left out: only a recipe, and no export, tells which names were replaced")
        return
    for project in projects_of(dataset):
        sources = dataset.source_files(project["source"])
        texts = {file["path"]: edited(sources[file["path"]].encode(), file["edits"]) for file in project["files"]}
        language = builder_language_of(project["files"][0]["path"])
        assert language is not None
        for name in sorted(foreign_names(project["names"], CodeTree(language, texts), sources)):
            yield Fault(project["source"], f"a name of a library, a module or a hook is replaced: {name}")
