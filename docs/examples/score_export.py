"""Score replies to an export's rows without the harness:  python score_export.py export"""

import sys

import datasets

from lm_eval_longcode import score


def ask(row):
    """Send `row["prompt"]` to your model here. This one gives the first two thirds of a perfect reply."""
    return row["reference"][: len(row["reference"]) * 2 // 3]


rows = datasets.load_dataset(sys.argv[1], "longcodeu_dra_t1", split="test")
scores = [score(row["task"], ask(row), row["gold"], row["neutral"], row["anchor_name"])["score"] for row in rows]
print(f"{sum(scores) / len(scores):.4f}")
