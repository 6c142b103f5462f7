"""Names the runs of a report, and reads the step of training from a checkpoint's name."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lm_eval_longcode.core.tables import one_line
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.results.settings import RunSettings

# What follows the number within its part of a path, such as `-tokens42B`, changes from step to step too.
_STEP = re.compile(
    r"(.*)(?<![a-z])(?:global_?step|steps?|checkpoint|ckpt|iter|iteration)[-_= ]?(\d{1,12})(k?)(?![\da-z]|\.\d)[^/]*",
    re.IGNORECASE,
)


class Given(NamedTuple):
    """What the command line says of a run."""

    folder: Path
    label: str | None  # of its folder
    model: str | None  # stands for its model's name
    step: int | None


class Naming(NamedTuple):
    name: str  # for its headline; it does not depend on the other runs
    label: str  # tells it from the other runs
    step: int | None  # of training, if the model is a checkpoint
    training: str  # what the checkpoints of one training share in their names


def read_checkpoint(name: str) -> tuple[str, int] | None:
    """Split a name such as `org/model step1000` or `run/global_step_12k/hf` into the rest and its last step."""
    match = _STEP.match(name)
    if match is None:
        return None
    before = re.sub(r"global_$", "", match[1]).rstrip("/-_, ")
    return before + name[match.end() :].rstrip("/"), int(match[2]) * (1000 if match[3] else 1)


def given_names(
    places: Collection[tuple[Path, str]], labels: Mapping[str, str], steps: Mapping[str, int]
) -> dict[tuple[Path, str], Given]:
    """Return what `--label` and `--step` say of each folder and model. Their keys are paths, or names of models."""
    models, folders = {model for _, model in places}, {folder.resolve() for folder, _ in places}
    for option, keys in (("--label", labels), ("--step", steps)):
        for key in keys:
            if key not in models and Path(key).resolve() not in folders:
                raise LongcodeError(
                    f"{option} names {key!r}, which is no RUN of this report and none of its models: "
                    f"{', '.join(sorted(models))}."
                )
    labels_by_path = {Path(key).resolve(): label for key, label in labels.items()}
    steps_by_path = {Path(key).resolve(): step for key, step in steps.items()}
    given = {}
    for folder, model in places:
        step = steps_by_path.get(folder.resolve(), steps.get(model))
        given[folder, model] = Given(folder, labels_by_path.get(folder.resolve()), labels.get(model), step)
    return given


def name_runs(runs: Sequence[tuple[Given, Sequence[RunSettings], int]]) -> list[Naming]:
    """Name runs, each given with its parts and its number of seeds, with as much as it takes to tell them apart."""
    namings, distinctions = [], []
    for number, (given, parts, seeds) in enumerate(runs, 1):
        settings = parts[0]
        naming = _naming(given, parts, seeds)
        namings.append(naming._replace(label=one_line(given.label or naming.label)))
        step = "" if naming.step is None else f"step {naming.step}"
        budget = f"budget {tokens}" if (tokens := settings.facts.get("max_gen_toks")) else ""
        texts = (step, naming.label, settings.revision, given.folder.name, budget, f"#{number}")
        distinctions.append(list(map(one_line, texts)))
    labels = [naming.label for naming in namings]
    for additions in zip(*distinctions, strict=True):
        pairs = list(zip(labels, additions, strict=True))
        clashing = {label for label, addition in pairs for same, other in pairs if label == same and addition != other}
        labels = [f"{label}, {addition}" if addition and label in clashing else label for label, addition in pairs]
    return [naming._replace(label=label) for naming, label in zip(namings, labels, strict=True)]


def _naming(given: Given, parts: Sequence[RunSettings], seeds: int) -> Naming:
    settings = parts[0]
    model = given.model or settings.model
    remarks = [
        "baseline" if settings.is_baseline else "",
        settings.condition,
        "quick" if all(part.options["subset"] == "quick" for part in parts) else "",
        f"{seeds} seeds" if seeds > 1 else "",
    ]
    label = f"{model} ({', '.join(filter(None, remarks))})" if any(remarks) else model
    name = f"{model} (baseline)" if settings.is_baseline else model
    if version := settings.revision if given.step is None else f"step {given.step}":
        name += f" at {version}"

    training, step = read_checkpoint(f"{settings.model} {settings.revision}".strip()) or ("", None)
    if renamed := given.label or given.model:
        training, _ = read_checkpoint(renamed) or (renamed, None)
    training = (training or "checkpoints") + (f" ({settings.condition})" if settings.condition else "")
    return Naming(given.label or name, label, step if given.step is None else given.step, training)
