"""The functions of a context, as a pattern finds them. Gold never rests on this."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from lm_eval_longcode.core.layout import split_files
from lm_eval_longcode.core.sample import Sample
from lm_eval_longcode.languages import language_of
from lm_eval_longcode.languages.outline import Excerpt, FileOutline
from lm_eval_longcode.scoring.name_grammar import QualifiedName
from lm_eval_longcode.scoring.names import read_mentions

_CALLED_NAME = re.compile(r"([\w$]+)(?:(?:::)?<[^()\n]*>)?\(")
_MOST_LOOKED_UP = 200  # names of a reply; more is a loop


@dataclass(frozen=True, eq=False)
class Shown:
    """A function that a context shows."""

    function: QualifiedName
    file: FileOutline
    excerpt: Excerpt

    @property
    def name(self) -> str:
        return self.function.parts[-1]

    @functools.cached_property
    def source(self) -> str:
        return "\n".join(self.file.lines[number] for number in self.excerpt.lines)

    @property
    def called_names(self) -> list[str]:
        return [name for name in _called_names(self.source) if name != self.name]


@functools.lru_cache(maxsize=16384)
def _called_names(source: str) -> list[str]:
    return list(dict.fromkeys(_CALLED_NAME.findall(source)))


_outline = functools.lru_cache(maxsize=512)(FileOutline)  # The agents of one context read the same files.


class Index:
    """The functions of some files, in their order."""

    def __init__(self, files: Iterable[tuple[str, str]] = ()) -> None:
        self.files: dict[str, FileOutline] = {}
        self.functions: list[Shown] = []
        self.named: defaultdict[str, list[Shown]] = defaultdict(list)
        self.calling: defaultdict[str, list[Shown]] = defaultdict(list)
        for path, text in files:
            self.add(path, text)

    def add(self, path: str, text: str) -> None:
        language = language_of(path)
        if language is None:
            return
        self.files[path] = file = _outline(text, language)
        for found in file.functions:
            shown = Shown(QualifiedName(path, (*found.classes, found.name)), file, found.excerpt)
            self.functions.append(shown)
            self.named[shown.name].append(shown)
            for name in shown.called_names:
                self.calling[name].append(shown)

    def find(self, qualified_name: str) -> list[Shown]:
        """Return a function's definitions: one, or one for each overload, or none if the pattern missed it."""
        wanted = QualifiedName.parse(qualified_name)
        return [shown for shown in self.named.get(wanted.parts[-1], ()) if shown.function == wanted]


@functools.lru_cache(maxsize=2)
def index_of(context: str) -> Index:
    return Index(split_files(context))


def real_functions(sample: Sample, text: str) -> list[str]:
    """Return the reply's names that some function of the context has, whatever else is wrong with them."""
    known = [QualifiedName.parse(item) for item in (*sample.gold, *sample.neutral)]
    real = []
    for mention in (read_mentions(text) or [])[:_MOST_LOOKED_UP]:
        if any(map(mention.names, known)):
            real.append(str(mention))
            continue
        namesakes = [shown.function for shown in index_of(sample.context).named.get(mention.parts[-1], ())]
        if any(map(mention.names, namesakes)) or (namesakes and not mention.path and len(mention.parts) == 1):
            real.append(str(mention))
    return real
