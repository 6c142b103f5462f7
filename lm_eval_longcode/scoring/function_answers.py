"""Reads an answer that consists of functions' sources: those of CU_SA, DRA and SRE."""

from __future__ import annotations

import re

from lm_eval_longcode.scoring.answers import answer_texts
from lm_eval_longcode.scoring.attempts import Copied, final_items
from lm_eval_longcode.scoring.functions import FunctionText, find_functions
from lm_eval_longcode.scoring.wrappers import expand_json, json_strings, unwrap_functions

_PLACEHOLDER_NAME = re.compile(r"(?:function_|method_)?name_\d")  # in the form that the official prompts show


def answer_functions(text: str, has_one_answer: bool = False) -> list[FunctionText]:
    """Return the functions of the final answer."""
    for candidate in answer_texts(text):
        code = unwrap_functions(expand_json(candidate, _write_sources))
        functions = [function for function in find_functions(code) if not _PLACEHOLDER_NAME.fullmatch(function.name)]
        if functions:
            items = [Copied(function.text, function.row, function.end_row) for function in functions]
            return [functions[index] for index in final_items(code.split("\n"), items, has_one_answer)]
    return []


def _write_sources(value: object) -> str:
    sources = [string for string in json_strings(value) if find_functions(string)]
    return "\n".join(f"###### function_{number} ######\n{source}\n" for number, source in enumerate(sources, 1))
