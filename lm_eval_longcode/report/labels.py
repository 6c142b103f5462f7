"""Names the runs of a report, and gives checkpoints their step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.report.checkpoints import read_checkpoint
from lm_eval_longcode.report.runs import Replicate, Run


class Labeller:
    def __init__(self, labels: Mapping[str, str], steps: Mapping[str, int], replicates: Sequence[Replicate]) -> None:
        """The keys of `labels` and `steps` are paths of runs, or names of models."""
        models = {replicate.settings.model for replicate in replicates}
        folders = {replicate.folder.resolve() for replicate in replicates}
        for option, keys in (("--label", labels), ("--step", steps)):
            for key in keys:
                if key not in models and Path(key).resolve() not in folders:
                    raise LongcodeError(
                        f"{option} names {key!r}, which is no RUN of this report and none of its models: "
                        f"{', '.join(sorted(models))}."
                    )
        self._labels_by_model = labels
        self._labels_by_path = {Path(key).resolve(): label for key, label in labels.items()}
        self._steps_by_model = steps
        self._steps_by_path = {Path(key).resolve(): step for key, step in steps.items()}

    def given(self, replicate: Replicate) -> tuple[str | None, int | None]:
        """Return the label that the user gave its folder, and the step."""
        folder = replicate.folder.resolve()
        step = self._steps_by_path.get(folder, self._steps_by_model.get(replicate.settings.model))
        return self._labels_by_path.get(folder), step

    def label(self, runs: Sequence[Run]) -> None:
        """Give each run its model's name and its condition, and as much more as it takes to tell the runs apart."""
        for run in runs:
            self._name(run)
        distinctions: list[Callable[[Run], str]] = [
            lambda run: "" if run.step is None else f"step {run.step}",
            lambda run: self._default_label(run),
            lambda run: run.settings.revision,
            lambda run: run.replicates[0].folder.name,
            lambda run: run.replicates[0].stamp.partition(".")[0],
            lambda run: f"#{runs.index(run) + 1}",
        ]
        for distinction in distinctions:
            for label in dict.fromkeys(run.label for run in runs):
                alike = [run for run in runs if run.label == label]
                if len({distinction(run) for run in alike}) > 1:
                    for run in filter(distinction, alike):
                        run.label += f", {distinction(run)}"

    def _name(self, run: Run) -> None:
        settings = run.settings
        label, step = self.given(run.replicates[0])
        model = self._labels_by_model.get(settings.model, settings.model)
        version = settings.revision if step is None else f"step {step}"
        run.label = label or self._default_label(run)
        run.name = f"{model} (baseline)" if settings.is_baseline else model
        run.name = label or (f"{run.name} at {version}" if version else run.name)

        found = read_checkpoint(f"{settings.model} {settings.revision}".strip())
        run.step = found.step if found and step is None else step
        family = label or self._labels_by_model.get(settings.model)
        if family:
            found = read_checkpoint(family)
        run.family = (found.family if found else family) or "checkpoints"
        if settings.condition:
            run.family += f" ({settings.condition})"

    def _default_label(self, run: Run) -> str:
        settings = run.settings
        remarks = [
            "baseline" if settings.is_baseline else "",
            settings.condition,
            "quick" if all(part.options["subset"] == "quick" for part in run.parts) else "",
            f"{len(run.replicates)} seeds" if len(run.replicates) > 1 else "",
        ]
        name = self._labels_by_model.get(settings.model, settings.model)
        return f"{name} ({', '.join(filter(None, remarks))})" if any(remarks) else name
