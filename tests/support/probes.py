"""CodeReach records with known bits."""

from lm_eval_longcode.core.lengths import WINDOWS
from tests.support.runs import make_record


def probe_records(gain, lengths=("2k", "4k", "8k"), kinds=("signature",), groups=25):
    """Return groups of two probes, which gain `gain(length, depth)` bits, give or take a little that averages out."""
    records = []
    for kind in kinds:
        for number in range(groups):
            depth = number % 5 / 5 + 0.1
            for length in lengths:
                probes = [
                    {
                        "name": name,
                        "lead": f"def {name}(",
                        "target": parameters,
                        "definition": f"def {name}({parameters}:\n    return '<b>secret</b>'",
                        "distance": round((1 - depth) * WINDOWS[length]),
                        "bits": 20 - gain(length, depth) - (number // 5 % 5 - 2) / 10 + offset,
                        "twin_bits": 20.0,
                        "bytes": len(parameters),
                        "is_greedy": offset < 0,
                    }
                    for name, parameters, offset in (("bakilo", "size, step)", -1), ("tumera", "path)", 1))
                ]
                fields = {"depth": depth, "question_id": f"{kind}-{number}", "probes": probes}
                records.append(make_record(kind, number, length=length, gold=["bakilo", "tumera"], **fields))
    return records
