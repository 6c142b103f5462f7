"""Guesses which function a call means, from imports and from the words around its receiver. It parses nothing."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lm_eval_longcode.languages.outline import FileOutline
from lm_eval_longcode.scoring.words import content_words
from lm_eval_longcode.suites.codeladder.reading import Index, Shown

WORD = re.compile(r"[A-Za-z_$][\w$]*")
_CALL = re.compile(r"(?<![\w$])(?<!def )(?<!fn )(?<!function )#?([\w$]+)(?:(?:::)?<[^()\n]*>)?(?:\?\.)?\(")
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|::<[^<>]*>")
_RECEIVER = re.compile(r"(?:#?[\w$]*[?!]?\s*(?:(?<!\.\.)\.(?!\.)|::))*$")
_PUNCTUATION = re.compile(r"""[()\[\]{},]|(?<=[\w:])<|(?<=[^-= ])>|"(?:\\.|[^"\\])*"|'[^'\n]?'|`[^`]*`""")


class CallSite(NamedTuple):
    receiver: tuple[str, ...]  # `a` and `b` of `a.b().name()`
    name: str
    end: int  # of its opening bracket, in the caller's source


@functools.lru_cache(maxsize=4096)
def call_sites(source: str) -> list[CallSite]:
    sites = []
    for call in _CALL.finditer(source):
        receiver: list[str] = []
        if source.endswith((".", "::"), 0, call.start()) and not source.endswith("..", 0, call.start()):
            before, count = source[max(0, call.start() - 300) : call.start()], 1
            while count:
                before, count = _BRACKETS.subn("", before)
            chain = _RECEIVER.search(before[-100:])
            receiver = WORD.findall(chain[0] if chain else "") or ["?"]
        sites.append(CallSite(tuple(receiver), call[1], call.end()))
    return sites


def split_arguments(text: str, start: int) -> list[str]:
    """Return the arguments, or the parameters, of the list that is opened just before `start`."""
    arguments, depth = [], 0
    for token in _PUNCTUATION.finditer(text, start):
        if token[0] in ",)" and depth <= 0:
            arguments.append(text[start : token.start()].strip())
            start = token.end()
            if token[0] == ")":
                break
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
    return arguments


def sites_with(shown: Shown, variable: str) -> list[CallSite]:
    """Return a function's calls; with a variable, those that have it as a whole argument."""
    return [
        site
        for site in call_sites(shown.source)
        if not variable or any(is_passed(variable, text) for text in split_arguments(shown.source, site.end))
    ]


def is_passed(variable: str, argument: str) -> bool:
    return re.sub(r"^\w+ *=(?!=) *|^&(?:mut )?", "", argument) == variable


Route = tuple[str, ...]  # the words of an import, from the outermost module to the name

_BINDINGS = (  # each gives a name, and words that may tell its type
    re.compile(r"([\w$]+)[?!]?:(?!:) *((?:[^,=\n<\[]|[<\[][^>\]\n]*)*)"),
    re.compile(r"\b([\w$]+)[) ]*=(?![=>])(.*(?:\n\s*\..*)*)"),
    re.compile(r"\b([\w$]+)[) ]* (?:in|of) (.*)"),
    re.compile(r"\b([\w$]+)(?:<[^()\n]*>)?\((?:[^()]|\([^()]*\))*\)\s*(?:->|:)(.*)"),
)
_SELF = ("self", "this", "Self", "cls")
_HERE = ("crate", "self", "super", "", "index", "js", "ts")  # words of a route that name no module
_MOST_STEPS = 3  # through files that pass a name on, or names that take their type from another


def _routes(statement: str) -> Iterator[tuple[str, Route]]:
    """Yield each name that an import binds, with its route. The name is `*` where it takes all of a module."""
    if quoted := re.search(r"""from\s*['"](.*?)['"]""", statement):
        statement = re.sub(r"[-@]", "_", quoted[1]) + " import " + statement[: quoted.start()]
    prefixes: list[Route] = [()]
    route: Route = ()
    alias = ""
    for new_name, token in re.findall(r"\bas +([\w$]+)|([\w$]+|[{},*]|(?<![\w.])\.)", statement + ","):
        if new_name:
            alias = new_name
        elif token in ("{", "import"):
            prefixes.append(route)
        elif token in ",}":
            if route != prefixes[-1]:
                name = route[:-1] if route[-1] == "self" or (alias and route[-1] == "*") else route
                yield alias or "".join(name[-1:]), name
            if token == "}" and len(prefixes) > 1:
                prefixes.pop()
            route, alias = prefixes[-1], ""
        elif token not in ("from", "use", "pub", "export", "type", "mod"):
            route += ("" if token == "." else token,)


@functools.lru_cache(maxsize=1024)
def _imports(file: FileOutline) -> dict[str, list[Route]]:
    routes = defaultdict(list)
    for number, line in enumerate(file.code):
        if re.match(file.language.imports, line):  # Those inside functions count for the whole file.
            for name, route in _routes("\n".join(file.lines[number : file.end_of(number, len(file.lines))])):
                routes[name].append(route)
    return dict(routes)


@functools.lru_cache(maxsize=4096)
def _bindings(text: str) -> dict[str, list[str]]:
    words: defaultdict[str, list[str]] = defaultdict(list)
    for pattern in _BINDINGS:
        for name, value in pattern.findall(text):
            words[name] += WORD.findall(value)
    return dict(words)


def _shared_folders(path: str, other: str) -> int:
    return len(posixpath.commonprefix([path.split("/")[:-1], other.split("/")[:-1]]))


class Linker:
    """Links calls within one project: the files of an index that have one top folder."""

    def __init__(self, index: Index, project: str) -> None:
        self._index = index
        self._files = {path: file for path, file in index.files.items() if path.startswith(f"{project}/")}
        self._code = {path: "\n".join(file.code) for path, file in self._files.items()}
        self._modules = {path: self._module_of(path) for path in self._files}
        self._folders = {word for module in self._modules.values() for word in module}
        self._bases: defaultdict[str, list[str]] = defaultdict(list)
        for code in self._code.values():
            for name, rest in re.findall(r"\b(?:class|type) +(\w+)([^:{\n]*)", code):
                self._bases[name] += WORD.findall(rest)
        self._callee = functools.cache(self._find_callee)

    def callers(self, shown: Shown) -> list[Shown]:
        return [
            caller
            for caller in (*self._index.calling.get(shown.name, ()), *self._index.named[shown.name])
            if caller.function.path in self._files
            and any(site.name == shown.name and self._means(caller, site, shown) for site in call_sites(caller.source))
        ]

    def calls(self, shown: Shown, variable: str = "") -> list[tuple[CallSite, Shown]]:
        sites = sites_with(shown, variable)
        return [(site, callee) for site in sites if (callee := self._callee(shown, site.receiver, site.name))]

    def _means(self, caller: Shown, site: CallSite, shown: Shown) -> bool:
        callee = self._callee(caller, site.receiver, site.name)
        return callee is not None and callee.function == shown.function

    def _module_of(self, path: str) -> Route:
        module = re.sub(r"[-@]", "_", path.rpartition(".")[0]).replace(".", "/").split("/")
        if module[-1] in self._files[path].language.package_files:
            module.pop()
        return tuple(word for word in module if word != "src")

    def _named(self, name: str, are_methods: bool) -> list[Shown]:
        namesakes = (shown for shown in self._index.named.get(name, ()) if shown.function.path in self._files)
        return [shown for shown in namesakes if (len(shown.function.parts) > 1) == are_methods]

    def _find_callee(self, caller: Shown, receiver: Route, name: str) -> Shown | None:
        path = caller.function.path
        if not receiver:
            return self._in_file(path, name, _MOST_STEPS) or self._only_function(path, name)
        if receiver[0] in _imports(caller.file) or f"{receiver[-1]}::{name}" in caller.source:  # It may be a module.
            start = _imports(caller.file).get(receiver[0], [receiver[:1]])[0]
            if function := self._imported(path, (*start, *receiver[1:], name), _MOST_STEPS):
                return function
        return self._method(caller, receiver, name)

    def _in_file(self, path: str, name: str, steps: int) -> Shown | None:
        """Return the function that a name means in a file, which defines it or imports it."""
        for shown in self._named(name, are_methods=False):
            if shown.function.path == path:
                return shown
        imports = _imports(self._files[path])
        routes = imports.get(name) or [(*route[:-1], name) for route in imports.get("*", ())]
        found = (self._imported(path, route, steps - 1) for route in routes if steps)
        return next(filter(None, found), None)

    def _imported(self, importer: str, route: Route, steps: int) -> Shown | None:
        module = tuple(word for word in route[:-1] if word not in _HERE)
        if module:
            paths = [path for path, words in self._modules.items() if words[-len(module) :] == module]
            paths.sort(key=lambda path: (-_shared_folders(path, importer), len(self._modules[path])))
        else:  # The route names a package around the importer: the nearest, or with `crate` the outermost.
            own = self._modules[importer]
            paths = [path for path, words in self._modules.items() if words == own[: len(words)] != own]
            paths.sort(key=lambda path: len(self._modules[path]), reverse="crate" not in route)
        return next(filter(None, (self._in_file(path, route[-1], steps) for path in paths)), None)

    def _only_function(self, path: str, name: str) -> Shown | None:
        """The file that passes an imported name on may not be shown. Then take the nearest that fits its route."""
        for route in _imports(self._files[path]).get(name, ()):
            if route[0] in _HERE or self._folders.intersection(route[:-1]):
                return max(
                    self._named(route[-1], are_methods=False),
                    key=lambda shown: (
                        len(set(route).intersection(self._modules[shown.function.path])),
                        _shared_folders(path, shown.function.path),
                    ),
                    default=None,
                )
        return None

    def _method(self, caller: Shown, receiver: Route, name: str) -> Shown | None:
        path = caller.function.path
        methods = self._named(name, are_methods=True)
        methods.sort(key=lambda shown: (shown.function.path != path, -_shared_folders(path, shown.function.path)))
        if not methods:  # Most calls are of a library's methods.
            return None
        for word in self._type_words(caller, receiver):
            for owner in self._lineage(word):
                for method in methods:
                    if method.function.parts[-2] == owner:
                        return method
        if receiver[-1] in _SELF or receiver[-1][0].isupper():
            return None
        # With no type to go by, take a class that is named like the receiver.
        words = set(content_words(receiver[-1]))
        alike = (method for method in methods if words.intersection(content_words(method.function.parts[-2])))
        return next(alike, None)

    def _type_words(self, caller: Shown, receiver: Route) -> Iterator[str]:
        """Yield words that may name the receiver's class, the likeliest first."""
        own_class = caller.function.parts[-2:-1]
        if len(receiver) == 1 and receiver[0] in _SELF:
            yield from own_class
            return
        seen = set()
        for start in reversed(receiver):
            words: Sequence[str] = [start]
            for _ in range(_MOST_STEPS + 1):
                words = [word for word in dict.fromkeys(words) if word not in seen]
                seen.update(words)
                yield from (own_class[0] if word == "Self" and own_class else word for word in words)
                words = [bound for word in words if word not in _SELF for bound in self._bound_to(caller, word)]

    def _bound_to(self, caller: Shown, name: str) -> list[str]:
        """Return the words that a name is bound to in the function, or else in its file, or else in the project."""
        for text in (caller.source, self._code[caller.function.path]):
            if words := _bindings(text).get(name):
                return words
        return [word for code in self._code.values() for word in _bindings(code).get(name, ()) if word[0].isupper()]

    def _lineage(self, name: str) -> list[str]:
        classes = [name]
        for known in classes:
            classes += [base for base in dict.fromkeys(self._bases.get(known, ())) if base not in classes]
        return classes
