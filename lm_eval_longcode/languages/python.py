"""Python."""

from lm_eval_longcode.languages.language import Language

PYTHON = Language(
    name="python",
    title="Python",
    suffixes=(".py",),
    definition=r"^[ \t]*(?:async +)?def +(\w+)",
    container=r"^[ \t]*class +(\w+)",
    imports=r"\s*(?:import|from) +[\w.]",
    string="|".join(rf"{q * 3}(?s:\\.|[^\\])*?{q * 3}|{q}(?:\\(?s:.)|[^{q}\\\n])*{q}" for q in "\"'"),
    package_files=("__init__",),
)
