"""The task class behind every YAML file."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from lm_eval.api.task import ConfigurableTask

from lm_eval_longcode.agent.setup import PromptChanges, Setup
from lm_eval_longcode.backends import open_backend
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.record import Record
from lm_eval_longcode.datasets import Entry, select
from lm_eval_longcode.errors import LongcodeError, NoSamplesError
from lm_eval_longcode.harness import compat, saving, settings
from lm_eval_longcode.harness.docs import Docs, context_ranks, processed_docs
from lm_eval_longcode.harness.registration import EMPTY_TASKS
from lm_eval_longcode.harness.requests import EpisodeRequest, TaskRun
from lm_eval_longcode.results.aggregation import mean, stderr
from lm_eval_longcode.results.settings import TASK_VERSION, condition, provenance
from lm_eval_longcode.runner.bill import Prices
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites import kinds_of
from lm_eval_longcode.suites.judging import LOWER_IS_BETTER, result_values
from lm_eval_longcode.suites.longcodeu.official import OfficialLongCodeU
from lm_eval_longcode.suites.tasks import parse_task

log = logging.getLogger("lm_eval.longcode")
_NO_ENTRY = Entry("", "", "", "", "", 0)  # The harness tries out a task's first document, also of one that is skipped.


class LongcodeTask(ConfigurableTask):
    def __init__(self, config: Mapping[str, Any]) -> None:
        compat.check_harness()
        # The harness leaves `class` in the config, and mixes --model_args, keys included, into `metadata`.
        self._given = {key: value for key, value in config.items() if key != "class"}
        self.task = parse_task(str(config.get("dataset_name")))
        self.options = Options.from_metadata(config.get("metadata") or {})
        settings.check_config(self._given)
        settings.warn_of_ignored_options(config.get("metadata") or {})
        Prices.of(self.options)  # It refuses prices that are incomplete.
        self.selection = select(self.task, self.options)
        self.source = self.selection.dataset
        self._result_keys = self.selection.result_keys()
        self._predict_only = False
        self._records: dict[str, Record] = {}
        self._facts: dict[str, Any] = {**provenance(self.selection), **settings.recorded_settings(self._given)}
        self._choose_docs()
        ours = {"metadata": {"version": TASK_VERSION, "longcode": self._facts}, "metric_list": []}
        super().__init__(config=self._given | ours | {"generation_kwargs": {"until": []}})
        # Only now, since the harness would refuse `temperature: null`.
        self.config.generation_kwargs |= config.get("generation_kwargs") or {}
        if self.config.generation_kwargs.get("temperature") is not None:
            self.config.generation_kwargs["temperature"] = float(self.config.generation_kwargs["temperature"])
        compat.use_stderr(mean, stderr)
        compat.edit_results(saving.mask_secrets_in_results)
        for key in self._result_keys:
            compat.add_metric(self, key, mean, higher_is_better=key not in LOWER_IS_BETTER)

    def _choose_docs(self) -> None:
        name, process_docs = self._given.get("task") or self.task.name, self._given.get("process_docs")
        try:
            entries = self.selection.entries()
            self._docs = processed_docs(name, entries, process_docs) if process_docs else Docs(entries)
            first_id = self._docs[0]["id"]
        except NoSamplesError as error:
            empty_tasks = EMPTY_TASKS.get()
            if empty_tasks is None:
                raise
            empty_tasks[name], self._docs = error, Docs([_NO_ENTRY])
            return
        added_fields = self._docs.added_fields.get(first_id, {})
        self._prompt_changes = PromptChanges(
            description=settings.read_template("description", self._given.get("description"), added_fields),
            doc_to_text=settings.read_template("doc_to_text", self._given.get("doc_to_text"), added_fields),
            added_fields=self._docs.added_fields,
        )

    def set_config(self, key: str, value: Any, update: bool = False) -> None:
        if key in ("metadata", "dataset_name"):
            raise LongcodeError(f"`{key}` cannot be changed on a loaded task. Give `metadata` to the TaskManager.")
        if key not in ("generation_kwargs", "num_fewshot") or (key == "num_fewshot" and value):
            settings.check_config(self._given | {key: value})
            self._given[key] = value
            self._facts.pop(key, None)
            self._facts |= settings.recorded_settings(self._given)
            self._choose_docs()
        super().set_config(key, value, update)

    def dump_config(self) -> dict[str, Any]:
        """Name the metrics too: the loggers for Weights & Biases and Trackio take their columns from here."""
        config = dict(super().dump_config())
        if not self._predict_only:
            config["metric_list"] = [
                {"metric": key, "aggregation": "mean", "higher_is_better": key not in LOWER_IS_BETTER}
                for key in self._result_keys
            ]
        return config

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
        """Return the gold, which a doc holds once its sample has run."""
        separator = ", " if self.task.kind.answer in ("names", "probes") else "\n\n"
        return separator.join(doc.get("gold", ()))

    def fewshot_context(self, doc: Mapping[str, Any], *args: Any, **kwargs: Any) -> str:
        return self.doc_to_text(doc)

    def override_metric(self, metric_name: str) -> None:
        if metric_name != "bypass":
            raise LongcodeError(f"The metrics of {self.task.name} are fixed, so {metric_name} cannot replace them.")
        super().override_metric(metric_name)
        self._predict_only = True

    def setup(self, system: str | None = None) -> Setup:
        budget, decoding = settings.read_decoding(self.config.generation_kwargs)
        return replace(
            self.selection.setup, system=system, budget=budget, decoding=decoding, prompt_changes=self._prompt_changes
        )

    def build_all_requests(self, **kwargs: Any) -> None:
        setup = self.setup(kwargs.get("system_instruction"))
        decoding = setup.decoding
        is_greedy = decoding.get("temperature", 0) == 0 and not decoding.get("do_sample")
        if self._facts.get("repeats") and is_greedy:
            log.warning("%s has `repeats` but no temperature, so its draws will hardly differ.", self.config.task)
        self._run = TaskRun(setup, self._facts, self._predict_only, self.task.kind.suite.is_likelihood)
        if self._run.is_likelihood:
            if lm := compat.evaluated_model():  # It is refused before any source is fetched.
                open_backend(lm).check_likelihood(setup)
            if kwargs.get("apply_chat_template"):
                log.warning("%s scores plain files, so --apply_chat_template does not apply to it.", self.config.task)
        self._docs.estimate = None
        if kwargs.get("samples") is not None:
            settings.sort_samples(self.config.task, kwargs["samples"], len(self._docs))
        share = {key: kwargs[key] for key in ("rank", "world_size", "limit", "samples") if key in kwargs}
        if next(iter(self.doc_iterator(**share)), None) is None:
            # The harness wants a request of every process, also where there are more processes than samples.
            self._instances = [EpisodeRequest.of({}, "", (self.config.task, None, 1), [], self._run)]
            return
        # The key of the harness's request cache ignores our options. Requests hold only ids, so skip it.
        super().build_all_requests(**kwargs | {"cache_requests": False})
        self.source.fetch([request.jobs[0].entry for request in self.instances])
        if kwargs.get("limit") and isinstance(self.source, OfficialLongCodeU) and not self._docs.added_fields:
            self._docs.estimate = self.source.file_count(self.task.kind.name)

    def doc_iterator(self, *, rank: int = 0, world_size: int = 1, **chosen: Any) -> Iterator[tuple[int, Any]]:
        if not self.task.kind.suite.is_likelihood:
            return iter(super().doc_iterator(rank=rank, world_size=world_size, **chosen))
        # The suite's tasks share their contexts, so each deals out all of them.
        kinds = [kind.name for kind in kinds_of(self.task.kind.suite) if kind.name in self.source.kinds()]
        ranks = context_ranks((entry for kind in kinds for entry in self.source.entries(kind)), world_size)
        return ((index, doc) for index, doc in super().doc_iterator(**chosen) if ranks[doc["context_id"]] == rank)

    def construct_requests(self, doc: dict[str, Any], ctx: str, metadata: Any, **kwargs: Any) -> EpisodeRequest:
        task_name, doc_id, repeats = metadata
        jobs = [Job(self.source, self._docs.entries[doc["id"]], self._run.setup, draw) for draw in range(repeats or 1)]
        # One request holds all the draws, so the harness must not copy it.
        return EpisodeRequest.of(doc, ctx, (task_name, doc_id, 1), jobs, self._run)

    def apply_filters(self) -> None:
        self._records = {request.record.id: request.record for request in self.instances if request.jobs}
        for request in self.instances:
            # The reply and the parsed answer stand in `doc`; another copy would swell the logs.
            request.filtered_resps["none"] = request.record.status if request.jobs else ""
        if not self._records:
            compat.report_metrics(["bypass"] if self._predict_only else self._result_keys)

    def process_results(self, doc: dict[str, Any], results: Sequence[Any]) -> dict[str, Any]:
        record = self._records[doc["id"]]
        compat.log_with_sample(doc, msgspec.to_builtins(record))
        if self._predict_only:
            return {"bypass": None}
        # Every doc gives every key: with several ranks, the harness loses a key that only some have.
        return result_values(record, self._result_keys)
