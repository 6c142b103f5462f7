"""Makes a smaller context out of some of a context's functions, and tells which of them are a question's evidence."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from lm_eval_longcode.core.layout import SEPARATOR, file_block
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.errors import SampleError
from lm_eval_longcode.kinds.codeladder.reading import Index, Shown, index_of


def evidence_names(sample: Sample) -> list[str]:
    """Return the function that the question names, if it names one, and the gold."""
    return [sample.anchor.text, *sample.gold] if sample.anchor.path else list(sample.gold)


def needed_lines(shown: Shown) -> set[int]:
    """Return the lines that are shown for a function: its own, its class's header, and its file's imports."""
    excerpts = (shown.excerpt, *shown.file.imports)
    return {number for excerpt in excerpts for number in (*excerpt.lines, *excerpt.frame)}


def context_of(functions: Iterable[Shown], index: Index) -> str:
    """Return the functions as excerpts of their files. All keep their order, so a place tells nothing of a rank."""
    chosen: defaultdict[str, set[int]] = defaultdict(set)
    for shown in functions:
        chosen[shown.function.path] |= needed_lines(shown)
    blocks = []
    for path, file in index.files.items():
        if path in chosen:
            numbers = chosen[path]
            # A blank line stands where lines are left out.
            lines = (file.lines[n] if n + 1 in numbers else file.lines[n] + "\n" for n in sorted(numbers))
            blocks.append(file_block(path, "\n".join(lines), file.language.name))
    return SEPARATOR.join(blocks)


def evidence_only(sample: Sample, options: Options) -> Sample:
    index = index_of(sample.context)
    functions = []
    for name in evidence_names(sample):
        definitions = index.find(name)
        if not definitions:
            raise SampleError(f"The definition of {name} was not found in the context, so its evidence is unknown.")
        functions += definitions
    return replace(sample, context=context_of(functions, index))
