"""From a task and the user's options to a dataset and its chosen samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from lm_eval_longcode.agent.setup import Setup
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import WINDOWS, Entry
from lm_eval_longcode.datasets.dataset import Dataset
from lm_eval_longcode.datasets.locate import open_dataset, open_official
from lm_eval_longcode.datasets.subsets import quick_ids
from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.languages import LANGUAGES
from lm_eval_longcode.suites import kinds_of, ways
from lm_eval_longcode.suites.judging import result_keys
from lm_eval_longcode.suites.tasks import Task, task_name


@dataclass(frozen=True)
class Selection:
    task: Task
    dataset: Dataset
    options: Options  # with the dataset and the lengths named, also where the user left them to the default

    @property
    def prompt_version(self) -> str:
        return ways.PROMPT_VERSION if ways.is_asked_for(self.options) else self.dataset.info.prompt_version

    @property
    def setup(self) -> Setup:
        """How its episodes run, before the harness adds a system instruction and decoding settings."""
        suite, options = self.task.kind.suite, self.options
        wording = ways.wording(suite.wording, options)
        return Setup(wording, options, self.task.official, suite.has_tools(options.context), suite.has_replies)

    def entries(self) -> Iterator[Entry]:
        """Yield the chosen samples. If there is none, raise an error that names what would work."""
        other_lengths = set()
        found = False
        for entry in self.dataset.entries(self.task.kind.name):
            if not self._is_of_chosen_code(entry) or not self._is_in_subset(entry):
                continue
            if entry.length is None or entry.length in self.options.lengths:
                found = True
                yield entry
            else:
                other_lengths.add(entry.length)
        if not found:
            raise NoSamplesError(self._explain_no_samples([name for name in WINDOWS if name in other_lengths]))

    def _is_of_chosen_code(self, entry: Entry) -> bool:
        repos, languages = self.options.repos, self.options.languages
        if repos and entry.repo not in repos:
            return False
        return not languages or entry.language in languages or LANGUAGES[entry.language].result_name in languages

    def _is_in_subset(self, entry: Entry) -> bool:
        return self.options.subset == "full" or entry.id in quick_ids(self.dataset, self.task.kind.suite)

    def result_keys(self) -> list[str]:
        suite = self.task.kind.suite
        lengths = [length for length in self.options.lengths if length in suite.budgets]
        languages = set()
        if suite.has_language_keys:
            entries = (entry for kind in kinds_of(suite) for entry in self.dataset.entries(kind.name))
            languages = {entry.language for entry in entries if self._is_of_chosen_code(entry)}
        return result_keys(self.task, lengths, languages)

    def _explain_no_samples(self, other_lengths: list[str]) -> str:
        missing = f"The dataset {self.dataset.info.name} has no samples of {self.task.name}"
        if self.options.subset != "full":
            missing += f" in its {self.options.subset} subset"
        if self.options.repos:
            missing += f" from {', '.join(self.options.repos)}"
        if self.options.languages:
            missing += f" in {', '.join(self.options.languages)}"
        if other_lengths:
            missing += f" at {', '.join(self.options.lengths)}; it has {', '.join(other_lengths)}"
        others = [task_name(kind, self.task.official) for kind in self.dataset.kinds()]
        return f"{missing}. The tasks that have samples: {', '.join(others) or 'none'}."


def select(task: Task, options: Options) -> Selection:
    suite = task.kind.suite
    options = ways.checked_options(suite, options)
    name = options.dataset or suite.default_dataset
    if task.official:
        if options.subset != "full":
            raise LongcodeError(f"The official data has no {options.subset} subset. Use --limit for a short run of it.")
        # Beside a dataset of the user's own, the revision is that dataset's.
        revision = options.dataset_revision if name == suite.default_dataset else None
        dataset = open_official(suite.name, options.official_dataset, revision, options.repos_dir)
    else:
        dataset = open_dataset(name, options.dataset_revision)
    _check_options(task, dataset, options)
    return Selection(task, dataset, replace(options, dataset=name, lengths=suite.chosen_lengths(options.lengths)))


def _check_options(task: Task, dataset: Dataset, options: Options) -> None:
    """Refuse what this dataset cannot honour, and names that it does not know."""
    for language in options.languages or ():
        if language not in LANGUAGES:
            raise LongcodeError(f"Wrong languages {language!r}. Choose from: {', '.join(LANGUAGES.names())}.")
    if task.group == "longcodeu_official":
        if options.repos:
            raise LongcodeError("The official LongCodeU samples name no repository. Leave the option `repos` out.")
        if options.layout == "paper":
            raise LongcodeError(
                "The official LongCodeU prompts are sent as they are, and have the paper's layout already. Leave the "
                "option `layout` out, or run them in a command of their own."
            )
    if options.repos:
        known = sorted({entry.repo for kind in dataset.kinds() for entry in dataset.entries(kind)})
        for repo in options.repos:
            if repo not in known:
                raise LongcodeError(f"Wrong repos {repo!r}. The dataset {dataset.info.name} has: {', '.join(known)}.")
