"""Rust."""

import re

from lm_eval_longcode.languages.language import Language

_VISIBILITY = r"(?:pub(?:\([^)\n]*\))? +)?"
_GENERICS = r"<(?:->|[^<>\n]|<(?:->|[^<>\n]|<[^<>\n]*>)*>)*>"
_TYPE = r"(?:&(?:'\w+ +)?(?:mut +)?|dyn +)?(?:\w+::)*(\w+)"
_DEFINITION = rf'^[ \t]*{_VISIBILITY}(?:(?:default|const|async|unsafe|safe|extern|"[\w-]*") +)*fn +(?:r#)?(\w+)'
_CONTAINER = "|".join(
    [
        rf"^[ \t]*{_VISIBILITY}(?:unsafe +)?trait +(\w+)",
        rf"^[ \t]*(?:unsafe +)?impl\b(?:{_GENERICS})? *(?:[^{{\n]* for +)?{_TYPE}",
    ]
)

_INNERMOST_ARGUMENTS = re.compile(r"(?:::|(?<=\w))<(?![^<>]* as )(?:->|[^<>\n]){1,200}>(?=[:.>, (]|$)")
_REFERENCE = r"(?:&(?:'?[a-z_]+ +)?)?(?:mut +|dyn +)?"  # A reader may have taken a lifetime's mark for a quote.
_IMPL = r"impl +(?:[\w:]+ +for +)?"
_QUALIFIED_TYPE = re.compile(
    rf"(?:^<|<(?=impl |[^<>]* as ))(?:{_IMPL})?{_REFERENCE}([\w:]+)(?: +as +[\w:]+)?>(?=::|\.\w)"
)
_IMPL_HEADER = re.compile(rf"\b{_IMPL}(?=\w+(?:::|\.)\w)")
_MAX_DEPTH = 6  # of type arguments


def simplify_name(name: str) -> str:
    """Make `<Type as Trait>::method`, `Vec<T>::push` and `parse::<T>` plain. Other languages have no such forms."""
    for _ in range(_MAX_DEPTH):
        shorter = _INNERMOST_ARGUMENTS.sub("", _QUALIFIED_TYPE.sub(r"\1", name))
        if shorter == name:
            break
        name = shorter
    return re.sub(r"(?<![\w.])r#(?=[a-z]{2})", "", _IMPL_HEADER.sub("", name))


RUST = Language(
    name="rust",
    title="Rust",
    suffixes=(".rs",),
    definition=_DEFINITION,
    container=_CONTAINER,
    imports=rf"\s*{_VISIBILITY}(?:use |extern crate |mod +\w+;)",
    string=r"""\b[bc]?r(#*)"(?s:.*?)"\1|"(?:\\(?s:.)|[^"\\])*"|'(?:\\.|[^'\\\n])\'""",
    package_files=("mod", "lib", "main"),
    root_names=("crate",),
    has_inline_modules=True,
    simplify_name=simplify_name,
)
