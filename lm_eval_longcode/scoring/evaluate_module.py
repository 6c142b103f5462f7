"""The long-code metrics as an `evaluate` module."""

import datasets
import evaluate

import lm_eval_longcode

_INPUTS = """
Args:
    predictions: the model's replies.
    references: each sample's gold, a list of strings as in an export row (GraphCode: names).
    task: a task name such as `longcodeu_dra_t2`.
    neutral: each sample's neutral answers. Optional.
    anchor_names: for each sample, the bare name of the function that it asks about, which is neutral. Optional.
Returns:
    The means of `score`, `recall` and `precision`, and `scores`, which has each sample's score.
"""


class Longcode(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="The LongCodeU and GraphCode metrics of lm-eval-longcode.",
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": text, "references": datasets.Sequence(text)}),
        )

    def _compute(
        self,
        predictions: list[str],
        references: list[list[str]],
        task: str,
        neutral: list[list[str]] | None = None,
        anchor_names: list[str] | None = None,
    ) -> dict[str, object]:
        count = len(predictions)
        for key, values in (("neutral", neutral), ("anchor_names", anchor_names)):
            if values is not None and len(values) != count:
                raise ValueError(f"`{key}` has {len(values)} items for {count} predictions. Give one for each.")
        samples = zip(predictions, references, neutral or [[]] * count, anchor_names or [""] * count, strict=True)
        rows = [
            lm_eval_longcode.score(task, reply, gold, neutral_items, name)
            for reply, gold, neutral_items, name in samples
        ]
        means: dict[str, object] = {key: sum(row[key] for row in rows) / len(rows) for key in rows[0]}
        return means | {"scores": [row["score"] for row in rows]}
