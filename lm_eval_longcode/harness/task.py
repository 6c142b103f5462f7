"""The task class behind every YAML file, and its samples as the harness sees them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import msgspec
from lm_eval.api.task import ConfigurableTask

from lm_eval_longcode.agent.setup import TEXT_FIELDS, PromptChanges, Setup
from lm_eval_longcode.core.bill import Prices
from lm_eval_longcode.core.decoding import temperature_of
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import SCORED, Record
from lm_eval_longcode.datasets import Entry, select
from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.harness import results, settings
from lm_eval_longcode.harness.requests import REQUEST_TYPE, EpisodeRequest, check_run
from lm_eval_longcode.harness.user_scores import UserScores, edited, split_metrics
from lm_eval_longcode.results.settings import TASK_VERSION, condition, provenance
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.scoring.replies import final_text
from lm_eval_longcode.suites.judging import LOWER_IS_BETTER, join_draws, judge, scored_reply
from lm_eval_longcode.suites.longcodeu.official import OfficialLongCodeU
from lm_eval_longcode.suites.tasks import parse_task

log = logging.getLogger("lm_eval.longcode")
_NO_ENTRY = Entry("", "", "", "", "", 0)  # The harness tries out a task's first document, also of one that is skipped.


class Docs:
    """Documents that hold their samples' fields, and no text. Entries are taken late, since one may be a download."""

    features: Mapping[str, Any] = {}  # `ConfigurableTask` reads this

    def __init__(self, entries: Iterable[Entry], added_fields: Mapping[str, dict[str, Any]] | None = None) -> None:
        self._pending: Iterator[Entry] = iter(entries)
        self._ids: list[str] = []
        self.entries: dict[str, Entry] = {}
        self.added_fields = added_fields or {}  # by `process_docs`, for each id
        self.estimate: int | None = None  # stands for the length where finding it is not worth the downloads

    def __getitem__(self, index: int) -> dict[str, Any]:
        for entry in islice(self._pending, max(0, index + 1 - len(self._ids))):
            self.entries[entry.id] = entry
            self._ids.append(entry.id)
        return dict(vars(self.entries[self._ids[index]]))

    def __len__(self) -> int:
        return self.estimate or sum(1 for _ in iter(self))


def _processed_docs(task: str, entries: Iterable[Entry], process_docs: Callable[[Any], Any]) -> Docs:
    """Return the samples that the user's function keeps, in its order. It may add fields, but change none."""
    import datasets

    by_id = {entry.id: entry for entry in entries}
    rows = process_docs(datasets.Dataset.from_list([dict(vars(entry)) for entry in by_id.values()]))
    if not isinstance(rows, (datasets.Dataset, list)):
        raise LongcodeError(f"`process_docs` of {task} returned {type(rows).__name__}. Return the `datasets.Dataset`.")
    added_fields: dict[str, dict[str, Any]] = {}
    for row in rows:
        if not isinstance(row, dict) or row.get("id") not in by_id:
            raise LongcodeError(f"`process_docs` of {task} returned a row that is no sample. Keep the field `id`.")
        if row["id"] in added_fields:
            raise LongcodeError(f"`process_docs` of {task} returned {row['id']} twice. Use `repeats` for more draws.")
        original = vars(by_id[row["id"]])
        for key, value in row.items():
            if key in TEXT_FIELDS or (key in original and value != original[key]):
                raise LongcodeError(
                    f"`process_docs` of {task} sets `{key}`. It may filter, reorder, and add fields of other names. "
                    "`doc_to_text` changes the prompt, and `max_gen_toks` in gen_kwargs the budget."
                )
        added_fields[row["id"]] = {key: value for key, value in row.items() if key not in original}
    if not added_fields:
        raise NoSamplesError(f"`process_docs` of {task} kept none of its {len(by_id)} samples.")
    return Docs([by_id[sample_id] for sample_id in added_fields], added_fields)


class LongcodeTask(ConfigurableTask):
    """With several processes, each builds every request and answers a share, and the first scores them all."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        results.install()
        self._given = settings.without_defaults(config)
        self.task = parse_task(str(config.get("dataset_name")))
        self.options = Options.from_metadata(config.get("metadata") or {})
        settings.check_config(self._given)
        settings.warn_of_ignored_options(config.get("metadata") or {})
        Prices.of(self.options)  # It refuses prices that are incomplete.
        self.selection = select(self.task, self.options)
        self.source = self.selection.dataset
        self._keys, self._user_metrics = split_metrics(self._given, self.task.kind.suite, self.selection.result_keys())
        self._facts: dict[str, Any] = {**provenance(self.selection), **settings.recorded_settings(self._given)}
        self._records: dict[str, Record] = {}
        self._choose_docs()
        # The harness mixes --model_args, keys included, into `metadata`, and would refuse `temperature: null`.
        ours = {"metadata": {"version": TASK_VERSION, "longcode": self._facts}, "generation_kwargs": {"until": []}}
        super().__init__(config=self._given | ours | {"metric_list": self._user_metrics, "num_fewshot": 0})
        self.config.generation_kwargs |= self._given.get("generation_kwargs") or {}
        if self.config.generation_kwargs.get("temperature") is not None:
            self.config.generation_kwargs["temperature"] = float(self.config.generation_kwargs["temperature"])

    def _choose_docs(self) -> None:
        name, process_docs = self._given.get("task") or self.task.name, self._given.get("process_docs")
        self.longcode_outcome = results.Outcome()
        try:
            entries = self.selection.entries()
            self._docs = _processed_docs(name, entries, process_docs) if process_docs else Docs(entries)
            first_id = self._docs[0]["id"]
        except NoSamplesError as error:
            self.longcode_outcome.no_samples, self._docs = error, Docs([_NO_ENTRY])
            return
        added_fields = self._docs.added_fields.get(first_id, {})
        self._prompt_changes = PromptChanges(
            description=settings.read_template("description", self._given.get("description"), added_fields),
            doc_to_text=settings.read_template("doc_to_text", self._given.get("doc_to_text"), added_fields),
            added_fields=self._docs.added_fields,
        )

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        if key in ("metadata", "dataset_name", "metric_list", "filter_list"):
            raise LongcodeError(f"`{key}` cannot be changed on a loaded task. Give it in the task's YAML or dict.")
        if key not in ("generation_kwargs", "num_fewshot") or (key == "num_fewshot" and value):
            settings.check_config(self._given | {key: value})
            self._given = settings.without_defaults(self._given | {key: value})
            self._facts.pop(key, None)
            self._facts |= settings.recorded_settings(self._given)
            self._choose_docs()
        super().set_config(key, value, update)

    def dump_config(self) -> dict[str, Any]:
        config = {key: value for key, value in super().dump_config().items() if key != "fewshot_config"}
        config |= {key: settings.described(self._given[key]) for key in settings.WITH_CODE if self._given.get(key)}
        if self._user_metrics:
            config["user_metrics"] = settings.described(self._user_metrics)
        # Weights & Biases takes its columns from here, and expects a pair of numbers under `bits_per_byte`.
        keys = [key for key in self.longcode_outcome.keys if key != "bits_per_byte"]
        return config | {"metric_list": [{"metric": key, "aggregation": "mean"} for key in keys]}

    def higher_is_better(self) -> dict[str, bool]:
        return {key: key not in LOWER_IS_BETTER for key in self._keys} | dict(super().higher_is_better())

    def download(self, *args: Any, **kwargs: Any) -> None:
        """Sources are fetched once the samples are chosen."""

    def has_test_docs(self) -> bool:
        return True

    def test_docs(self) -> Docs:
        return self._docs

    def fewshot_docs(self) -> None:
        return None

    def doc_to_text(self, doc: Mapping[str, Any], *args: Any) -> str:
        """Return what the harness logs and hashes in place of the prompt, which is made only when it is sent."""
        return f"{self.source.info.hash}/{doc['id']} {condition(self._facts)}".rstrip()

    def doc_to_target(self, doc: Mapping[str, Any], *args: Any) -> str:
        """Return the reference reply for a user's metric, and the gold for the log."""
        separator = ", " if self.task.kind.answer in ("names", "probes") else "\n\n"
        return doc.get("reference") or separator.join(doc.get("gold", ()))

    def fewshot_context(self, doc: Mapping[str, Any], *args: Any, **kwargs: Any) -> str:
        return self.doc_to_text(doc)

    def override_metric(self, metric_name: str) -> None:
        if metric_name != "bypass":
            raise LongcodeError(
                f"{metric_name} cannot replace the metrics of {self.task.name}. Add it in `metric_list`."
            )
        super().override_metric(metric_name)
        self._keys = []  # --predict_only

    def setup(self, system: str | None = None) -> Setup:
        budget, decoding = settings.read_decoding(self.config.generation_kwargs)
        return replace(
            self.selection.setup, system=system, budget=budget, decoding=decoding, prompt_changes=self._prompt_changes
        )

    def build_all_requests(self, **kwargs: Any) -> None:
        name, self._is_first_process = self.config.task, not kwargs.get("rank")
        if error := self.longcode_outcome.no_samples:
            log.warning("%s is skipped, and its group's results are of the other tasks alone. %s", name, error)
            self._instances = [EpisodeRequest(REQUEST_TYPE, {}, ("",), 0, (name, None, 1))]  # The harness wants one.
            return
        setup = self._setup = self.setup(kwargs.get("system_instruction"))
        if self._facts.get("repeats") and temperature_of(setup.decoding) == 0:
            log.warning("%s has `repeats` but no temperature, so its draws will hardly differ.", name)
        check_run(name, setup, bool(kwargs.get("apply_chat_template")))
        self._docs.estimate = None
        if kwargs.get("samples") is not None:
            settings.sort_samples(name, kwargs["samples"], len(self._docs))
        # The key of the harness's request cache ignores our options. Requests hold only ids, so skip it.
        super().build_all_requests(**kwargs | {"cache_requests": False})
        self.source.fetch([request.jobs[0].entry for request in self.instances])
        if kwargs.get("limit") and isinstance(self.source, OfficialLongCodeU) and not self._docs.added_fields:
            self._docs.estimate = self.source.file_count(self.task.kind.name)

    def doc_iterator(self, *, rank: int = 0, world_size: int = 1, **chosen: Any) -> Iterator[tuple[int, Any]]:
        return iter(super().doc_iterator(**chosen))

    def construct_requests(self, doc: dict[str, Any], ctx: str, metadata: Any, **kwargs: Any) -> EpisodeRequest:
        task_name, doc_id, repeats = metadata
        jobs = [Job(self.source, self._docs.entries[doc["id"]], self._setup, draw) for draw in range(repeats or 1)]
        # One request holds all the draws, so the harness must not copy it.
        return EpisodeRequest(REQUEST_TYPE, doc, (ctx,), 0, (task_name, doc_id, 1), jobs=jobs, facts=self._facts)

    def apply_filters(self) -> None:
        """Score the replies. The harness passes over a task whose requests get no filtered reply."""
        if self.longcode_outcome.no_samples or not self._is_first_process:
            return
        outcome = self.longcode_outcome = results.Outcome(list(self._keys))
        for name, samples in self._filtered_draws().items():
            user_scores = UserScores(self._measure, self.aggregation())
            outcome.records[name] = [self._conclude(draws, user_scores) for draws in samples]
            outcome.aggregates |= user_scores.aggregates(name)
            if user_scores.keys.keys() & {"score", *self._keys}:
                self._facts["process_results"] = settings.as_text(self.config.process_results or self._user_metrics)
            outcome.keys += [key for key in user_scores.keys if key not in (*outcome.keys, "score")]
        name, records = next(iter(outcome.records.items()))
        self._records = {record.id: record for record in records}
        self._facts["result_keys"] = outcome.keys or self.selection.result_keys()
        for request, record in zip(self.instances, records, strict=True):
            request.filtered_resps = {name: record.status}  # The replies stand in `doc`; a copy would swell the logs.

    def _filtered_draws(self) -> dict[str, list[list[Record]]]:
        """Return each sample's draws under each filter."""
        samples = [[job.record for job in request.jobs] for request in self.instances]
        if not self._given.get("filter_list") or not self._keys:
            return {"none": samples}
        for request, draws in zip(self.instances, samples, strict=True):
            request.resps = [draw.reply for draw in draws if draw.status in SCORED] or [""] * len(draws)
        super().apply_filters()
        pairs = list(zip(self.instances, samples, strict=True))
        names = self.instances[0].filtered_resps
        return {name: [edited(draws, request.filtered_resps[name]) for request, draws in pairs] for name in names}

    def _conclude(self, draws: Sequence[Record], user_scores: UserScores) -> Record:
        if not self._keys:
            return join_draws(draws)
        judged = [judge(draw) for draw in draws]
        has_metrics = self._user_metrics or self.config.process_results
        return join_draws([user_scores.added_to(draw) for draw in judged] if has_metrics else judged)

    def _measure(self, draw: Record) -> Any:
        doc = {**self._docs.added_fields.get(draw.id, {}), **msgspec.to_builtins(draw)}
        doc["reference"] = self.task.kind.format_reply(draw.gold)
        return super().process_results(doc, [final_text(scored_reply(draw))])

    def process_results(self, doc: dict[str, Any], results: Sequence[Any]) -> dict[str, Any]:
        """Make the doc, which is logged next, the sample's record. Its values reach the results through `Outcome`."""
        doc.update(msgspec.to_builtins(self._records[doc["id"]]))
        return {}
