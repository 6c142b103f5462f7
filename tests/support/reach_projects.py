"""Invented projects with many short functions, each with parameters and a caller of its own, for CodeReach."""

import itertools
import random

from tests.support.projects import write

THINGS = ("oar", "sail", "keel", "mast", "rope", "hull", "deck", "helm", "flag", "bell", "lamp", "net")
FILES, FUNCTIONS = 12, 8
# For each language: a file's path, its first line, a function, and that function's caller.
FORMS = {
    "python": (
        "boat/part{file}.py",
        "import math\n",
        'def fit_{name}({one}, {other}):\n    """Fit it."""\n    return {one} * {number} + len("é") - {other}\n',
        "def check_{name}(size_{number}):\n    spare = math.floor(size_{number})  # enough\n"
        "    return fit_{name}(spare, {number})\n",
    ),
    "typescript": (
        "src/part{file}.ts",
        "export const part{file} = {file};\n",
        "export function fit_{name}({one}: number, {other}: number) {{\n  return {one} * {number} - {other};\n}}\n",
        "export const check_{name} = (size_{number}: number) => {{\n  return fit_{name}(size_{number}, 1);\n}};\n",
    ),
    "rust": (
        "src/part{file}.rs",
        "pub const PART: u32 = {file};\n",
        "/// Fit it.\npub fn fit_{name}({one}: u32, {other}: u32) -> u32 {{\n    {one} * {number} - {other}\n}}\n",
        "pub fn check_{name}(size_{number}: u32) -> u32 {{\n    fit_{name}(size_{number}, 1)\n}}\n",
    ),
}
CRATE = {
    "Cargo.toml": '[package]\nname = "boat"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "".join(f"pub mod part{file};\n" for file in range(FILES)),
}


def boat_files(language, files=FILES, first_number=100):
    path, first_line, function, caller = FORMS[language]
    pairs = list(itertools.permutations(THINGS, 2))
    random.Random(first_number).shuffle(pairs)
    numbered = enumerate(pairs, first_number)
    texts = dict(CRATE) if language == "rust" else {}
    for file in range(files):
        parts = [first_line.format(file=file)]
        for number, (one, other) in itertools.islice(numbered, FUNCTIONS):
            words = {"name": f"{one}_{number}", "one": one, "other": other, "number": number}
            parts += [function.format(**words), caller.format(**words)]
        texts[path.format(file=file)] = "\n".join(parts)
    return texts


def reach_projects(root):
    """Two Python projects, which together fill 8k, and one in TypeScript. Returns their SOURCE arguments."""
    return [
        write(root / "skiff", boat_files("python")),
        write(root / "barge", boat_files("python", first_number=300)),
        write(root / "yacht", boat_files("typescript")),
    ]
