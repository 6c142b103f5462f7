"""TypeScript and JavaScript, as the builder's registry holds them."""

from __future__ import annotations

from dataset_builder.analysis.language import BuilderLanguage, CallRules
from dataset_builder.languages.typescript.files import ScriptFiles
from dataset_builder.languages.typescript.outline import script_outline
from dataset_builder.languages.typescript.server import TypeScriptServer
from dataset_builder.languages.typescript.syntax import parse
from lm_eval_longcode.languages import typescript

_CALLED_BY_THE_LANGUAGE = {"toString", "toJSON", "valueOf", "then", "catch", "finally", "next"}
_STANDARD = {"forEach", "map", "filter", "set", "all", "any", "min", "max", "open", "eval", "require"}
_BUILTIN_METHODS = """
abs add all allSettled any apply assign at bind call catch ceil clear compare compile concat construct create delete
deref difference endsWith entries every exec exchange fill filter finally find findIndex findLast findLastIndex flat
flatMap floor for forEach format freeze from fromEntries get groupBy has includes indexOf intersection is isArray
isFinite isInteger join keys load log map match matchAll max min next normalize notify now of padEnd padStart parse
pop push race random reduce register reject repeat replace replaceAll resize resolve return reverse round search
seal select set shift sign slice some sort splice split startsWith store stringify substring take test then throw
toArray toJSON toLowerCase toString toUpperCase transfer trim union unregister unshift valueOf values wait with
"""

TYPESCRIPT = BuilderLanguage(
    name="typescript",
    dialects=(typescript.TYPESCRIPT, typescript.JAVASCRIPT),
    parse=parse,
    outline=script_outline,
    files=ScriptFiles(),
    server=TypeScriptServer(),
    calls=CallRules(
        builtin_names=frozenset(_CALLED_BY_THE_LANGUAGE | _STANDARD),
        own_constructor_calls=frozenset({"super"}),
        interface_members_are_values=True,
        self_names=frozenset({"this"}),
        standard_modules=frozenset({"node"}),
        builtin_methods=frozenset(_BUILTIN_METHODS.split()),
    ),
)
