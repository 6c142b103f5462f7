"""TypeScript, and JavaScript, which is reported with it."""

from dataclasses import replace

from lm_eval_longcode.languages.language import Language

_MODIFIERS = r"(?:(?:async|static|private|protected|public|override|readonly|abstract|get|set) +)*"
_FUNCTION_VALUE = r"(?:async *)?(?:function\b|[(<]|[\w$]+ *=>)"
_DEFINITION = "|".join(
    [
        r"\bfunction\b *\*? *([\w$]+) *[(<]",
        rf"\b(?:const|let|var) +([\w$]+)[^=\n]*= *{_FUNCTION_VALUE}",
        rf"^[ \t]+{_MODIFIERS}#?([\w$]+) *[:=] *{_FUNCTION_VALUE}",
        rf"^[ \t]+{_MODIFIERS}\*?#?(?!(?:if|for|while|switch|catch|return)\b)([\w$]+)(?:<.*>)?\((?:.*\).*\{{)?$",
    ]
)
_STRING = "|".join(
    [
        r"`(?s:\\.|\$\{(?:[^`{}]|\{[^`{}]*\}|`[^`]*`)*\}|[^`\\])*`",
        r'"(?:\\.|[^"\\\n])*"',
        r"'(?:\\.|[^'\\\n])*'",
        r"(?:(?<=[(\[!])|(?<=[=,:&|?] )|(?<=  )|(?<=return ))/(?![ >])(?:\\.|\[(?:\\.|[^]\\\n])*\]|[^/\\\[\n])+/",
    ]
)

TYPESCRIPT = Language(
    name="typescript",
    title="TypeScript",
    suffixes=(".ts", ".tsx", ".mts", ".cts"),
    definition=_DEFINITION,
    container=r"^[ \t]*(?:(?:export|default|abstract) +)*(?:class|interface) +([\w$]+)",
    method=rf"^\s+{_MODIFIERS}\*?#?([\w$]+)\??[(<]",
    imports=r"""\s*(?:import[ {*'"]|export +(?:type +)?[{*]|(?:const|let|var) .*= *require\()""",
    string=_STRING,
    package_files=("index",),
)
JAVASCRIPT = replace(
    TYPESCRIPT, name="javascript", title="JavaScript", suffixes=(".js", ".jsx", ".mjs", ".cjs"), counted_as="typescript"
)
