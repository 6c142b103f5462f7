"""Puts our tasks' numbers into the harness's results, and takes secrets out."""

import functools
import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lm_eval import evaluator, evaluator_utils, utils
from lm_eval.api.group import Group

from lm_eval_longcode.core.record import Record
from lm_eval_longcode.core.secrets import masked
from lm_eval_longcode.errors import NoSamplesError
from lm_eval_longcode.harness import closing
from lm_eval_longcode.harness.registration import has_our_tasks, variables_of
from lm_eval_longcode.results.diagnosis import diagnose
from lm_eval_longcode.results.estimates import NO_STDERR, table_row
from lm_eval_longcode.suites.judging import result_values
from lm_eval_longcode.suites.tasks import all_groups

log = logging.getLogger("lm_eval.longcode")
_WITH_SETTINGS = ("metadata", "generation_kwargs", "metric_list", "user_metrics", "filter_list")  # of a task's config


@dataclass
class Outcome:
    """What one of our tasks gave in a run. The task has it as `longcode_outcome`."""

    keys: list[str] = field(default_factory=list)  # of the means over its records; none under --predict_only
    records: dict[str, list[Record]] = field(default_factory=dict)  # by filter; the first filter's are logged
    aggregates: dict[str, Any] = field(default_factory=dict)  # the results that a user's own aggregations made
    no_samples: NoSamplesError | None = None


@functools.cache
def install() -> None:
    """The harness looks both functions up when it calls them, so this works without the start-up hook."""
    evaluator._process_results = functools.partial(_aggregate, evaluator._process_results)
    evaluator.add_tokenizer_info = functools.partial(_mask_secrets, evaluator.add_tokenizer_info)


def _aggregate(original: Callable[..., Any], gathered: dict[str, Any], groups: dict[str, Group], *more: Any) -> Any:
    """Without this patch, standard errors would take every sample for independent, and an empty mean would be NaN."""
    outcomes = {name: getattr(item["task"], "longcode_outcome", None) for name, item in gathered.items()}
    if not any(outcomes.values()):
        return original(gathered, groups, *more)
    ours = {name: outcome for name, outcome in outcomes.items() if outcome and not outcome.no_samples}
    skipped = {name: outcome.no_samples for name, outcome in outcomes.items() if outcome and outcome.no_samples}
    if skipped.keys() == gathered.keys():
        raise next(iter(skipped.values()))
    results = original({name: item for name, item in gathered.items() if name not in skipped}, None, *more)
    closing.RECORDS.clear()
    for name, outcome in ours.items():
        logged = next(iter(outcome.records.values()))
        results.metrics[name]["sample_len"] = results.n_samples[name]["effective"] = len(logged)
        for filter_name, records in outcome.records.items():
            results.metrics[name] |= table_row({name: records}, outcome.keys, filter_name=filter_name)
        results.metrics[name] |= outcome.aggregates
        for row, record in zip(results.samples[name], logged, strict=False):  # There are none without --log_samples.
            row |= {"metrics": outcome.keys, **result_values(record, outcome.keys)}
        if outcome.keys:
            closing.RECORDS[name] = logged
    if not (closing.RECORDS and variables_of("_execute") and hasattr(utils.make_table, "__wrapped__")):
        for finding in diagnose([record for item in ours.values() for record in next(iter(item.records.values()))]):
            log.warning("%s", finding)  # No closing lines will say it.
    results.groups = {name: group for name, group in groups.items() if _prune(group, skipped)}
    evaluator_utils.aggregate_groups(results)
    for group in results.groups.values():
        for metric in group.aggregate_metric_list or ():
            _correct_group(group, metric, ours, results.metrics)
    return results


def _prune(group: Group, skipped: Mapping[str, object]) -> bool:
    """Take out the skipped tasks, and the groups that they leave empty. Return whether anything is left."""
    for name, member in zip(group.child_names, list(group), strict=True):
        if name in skipped or (isinstance(member, Group) and not _prune(member, skipped)):
            group.pop(name)
    return len(group) > 0


def _correct_group(group: Group, metric: Any, ours: Mapping[str, Outcome], rows: dict[str, dict[str, Any]]) -> None:
    """Our tasks share repositories, so their errors do not add up as the harness's formula has it."""
    names = [task.task_name for task in group.get_all_tasks()]
    having = [name for name in names if name in ours and metric.metric in ours[name].keys]
    filters = dict.fromkeys(filter_name for name in having for filter_name in ours[name].records)
    for filter_name in filters.keys() & (metric.filter_list or filters):
        key, error_key = f"{metric.metric},{filter_name}", f"{metric.metric}_stderr,{filter_name}"
        tasks = {name: ours[name].records[filter_name] for name in having if filter_name in ours[name].records}
        others = [name for name in names if name not in tasks and key in rows[name]]
        sizes = {name: rows[name]["sample_len"] if metric.weight_by_size else 1 for name in [*tasks, *others]}
        weights = {name: sizes[name] / sum(sizes.values()) for name in tasks}
        keys = [metric.metric]
        if group.name in all_groups():  # Ours also give a key for each length and language.
            keys += [split for split in ours[having[0]].keys if split.startswith(f"{metric.metric}_")]
        found = table_row(tasks, keys, weights, filter_name)
        if key not in found:  # A task scored no sample, and the harness's mean of the others would mislead.
            rows[group.name] = {name: value for name, value in rows[group.name].items() if name not in (key, error_key)}
        elif not others:
            rows[group.name] |= found
        elif NO_STDERR not in (found[error_key], *(rows[name].get(error_key, NO_STDERR) for name in others)):
            errors = (rows[name][error_key] * sizes[name] / sum(sizes.values()) for name in others)
            rows[group.name][error_key] = math.hypot(found[error_key], *errors)


def _mask_secrets(original: Callable[..., None], results: dict[str, Any], lm: Any) -> None:
    """Without this patch, the keys in --model_args and --gen_kwargs would be saved, printed and sent to loggers."""
    original(results, lm)
    if not has_our_tasks(results):
        return
    for config in results["configs"].values():
        config |= {key: masked(config[key]) for key in _WITH_SETTINGS if key in config}
    if variables_of("_execute"):  # The command prints these very dicts. In Python they are the caller's, and stay.
        for given in filter(None, (results["config"]["model_args"], results["config"]["gen_kwargs"])):
            given |= masked(given)
    results["config"] = masked(results["config"])
