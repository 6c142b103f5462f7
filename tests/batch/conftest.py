import itertools
from pathlib import Path

import pytest

from tests.batch.support import read_lines, scripted_model, write_lines
from tests.support.runs import Run

STORED = Path(__file__).parent.parent / "stored"
LADDER = str(STORED / "format_2/recipe")


@pytest.fixture(scope="session")
def answer():
    return scripted_model("codeladder", dataset=LADDER)


@pytest.fixture
def prompts(command, tmp_path):
    """Runs `longcode prompts` on a small stored ladder, and gives the lines."""
    numbers = itertools.count()

    def run(*arguments):
        out = tmp_path / f"prompts{next(numbers)}"
        code, printed = command("longcode", "prompts", "--dataset", LADDER, "--out", out, *arguments)
        assert code == 0, printed
        return read_lines(out)

    return run


@pytest.fixture
def score(command, tmp_path):
    """Runs `longcode score` on some lists of lines, a file for each. Gives the run, or else the error."""
    numbers = itertools.count()

    def run(*files, arguments=()):
        out = tmp_path / f"scored{next(numbers)}"
        paths = [write_lines(tmp_path / f"{out.name}-{n}.jsonl", lines) for n, lines in enumerate(files)]
        code, printed = command("longcode", "score", *paths, "--dataset", LADDER, "--out", out, *arguments)
        return Run(out, printed) if code == 0 else printed

    return run
