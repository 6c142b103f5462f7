"""Text in LaTeX: escaping it, and estimating how wide it will be."""

from __future__ import annotations

import re
import unicodedata

from lm_eval_longcode.core.tables import one_line
from lm_eval_longcode.report.wrapping import pieces

FONT_SIZE = 8  # points
_ESCAPES = {char: f"\\{char}" for char in "&%$#_{}"}
_ESCAPES |= {"[": "{[}", "]": "{]}", "*": "{*}", "–": "--", "±": r"$\pm$", "†": r"\dag{}", "`": r"\`{}", '"': "''"}
_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030c": "v", "\u0327": "c"}
_MINUS = re.compile(r"(?:^|(?<=[ \[]))-(?=[\d ])")
# Widths in ems, no less than those of Computer Modern at 8 points, which is wider than most text fonts.
_WIDTHS = dict.fromkeys("ijl.,:;!'|[]", 0.33) | dict.fromkeys(" -fI_", 0.39) | dict.fromkeys("rst()", 0.42)
_WIDTHS |= dict.fromkeys("cez", 0.48) | dict.fromkeys("0123456789ago/–*${}\\~^`", 0.535)
_WIDTHS |= dict.fromkeys("bdhknpquvxySJ?†", 0.595) | dict.fromkeys("BCEFLPTZw", 0.77)
_WIDTHS |= dict.fromkeys("ADGHKNOQRUVXY+<>=±&@", 0.83) | dict.fromkeys("m%#", 0.89) | dict.fromkeys("MW", 1.1)


def escape(text: str) -> str:
    """Return LaTeX that pdflatex sets as this text without any package."""
    parts = _MINUS.split(one_line(text))
    return "$-$".join(_escape_plain(part) for part in parts)


def escape_breakable(text: str, column: float) -> str:
    """Escape a text, and let any word of it that is wider than the column break across lines."""
    words = [pieces(word, column, width) for word in one_line(text).split(" ")]
    text = " ".join(r"\allowbreak{}".join(map(_escape_plain, word)) for word in words)
    return re.sub(r"-\\allowbreak\{\}(?=\w)", "-", text)  # TeX breaks after a hyphen by itself.


def width(text: str) -> float:
    """Return an upper estimate of a text's width, in points."""
    text = _MINUS.sub("+", one_line(text))
    return FONT_SIZE * sum(_WIDTHS.get(char, 1.0 if _is_settable(char) else 6.0) for char in text)


def _escape_plain(text: str) -> str:
    # TeX would join two hyphens into a dash.
    return "-{}".join("".join(map(_escape_character, part)) for part in re.split(r"-(?=-)", text))


def _is_settable(char: str) -> bool:
    parts = unicodedata.normalize("NFD", char)
    is_accented = parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS
    return char.isascii() or char in _ESCAPES or is_accented


def _escape_character(char: str) -> str:
    if char.isascii() or char in _ESCAPES:
        return _ESCAPES.get(char, char)
    if not _is_settable(char):
        return f"{{[}}U+{ord(char):04X}{{]}}"
    parts = unicodedata.normalize("NFD", char)
    return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
