"""A function that really runs is gold or neutral, or the question is dropped. Each case is a project of its own."""

import pytest

from dataset_builder.analysis.graph import CallGraph
from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts.calls import Calls
from dataset_builder.languages import BUILDER_LANGUAGES
from dataset_builder.sources.selection import Project
from dataset_builder.suites.codeladder.links import Callees, Callers, Flow
from dataset_builder.suites.graphcode import ask, first_fault
from dataset_builder.suites.longcodeu.corpus import Corpus
from lm_eval_longcode.core.sample import Source
from tests.support.rust import needs_rust_analyzer

pytestmark = pytest.mark.slow

PYTHON = '''\
def weigh(x): return x + 1
def stamp(x): return x + 2
def oil_chain(): return 3
def unrelated(): return 4
def first_user(): return oil_chain()
def second_user(): return first_user()
def third_user(): return oil_chain()
class Courier:
    def walk(self, x): return x
    def send_parcel(self, x, other):
        """Weigh the parcel, stamp it, and send it off."""
        y = weigh(x)
        z = stamp(y)
        {use}
class Cyclist(Courier):
    {member}
{rest}
'''
PEDAL = "def pedal(self, x=0): return oil_chain()\n    "
SCRIPT = """\
export function weigh(x) {{ return x + 1; }}
export function stamp(x) {{ return x + 2; }}
export function oil_chain() {{ return 3; }}
export function unrelated() {{ return 4; }}
export function first_user() {{ return oil_chain(); }}
export function second_user() {{ return first_user(); }}
export function third_user() {{ return oil_chain(); }}
export class Courier {{
  walk(x) {{ return x; }}
  async send_parcel(x, other) {{ stamp(weigh(x)); {use} }}
}}
export class Cyclist extends Courier {{
  {member}
}}
{rest}
"""
JS_PEDAL = "pedal(x) { return oil_chain(); }\n  "
RUST = """\
pub fn weigh(x: u8) -> u8 {{ x }}
pub fn stamp(x: u8) -> u8 {{ x }}
pub fn oil_chain() -> u8 {{ 3 }}
pub fn unrelated() -> u8 {{ 4 }}
pub fn first_user() -> u8 {{ oil_chain() }}
pub fn second_user() -> u8 {{ first_user() }}
pub fn third_user() -> u8 {{ oil_chain() }}
pub struct Bike;
pub fn send_parcel(x: u8, other: Bike) {{ stamp(weigh(x)); {use} }}
{rest}
"""


def python(use, member="pass", rest=""):
    return "python", {"post.py": PYTHON.format(use=use, member=member, rest=rest)}


def script(use, member="", rest="", path="post.js"):
    return "typescript", {path: SCRIPT.format(use=use, member=member, rest=rest)}


def rust(use, rest):
    return "rust", {"src/lib.rs": RUST.format(use=use, rest=rest)}


def dunder(use, name):
    return python(use, f"def {name}(self, *given): return oil_chain()"), name


def in_python(use, member="", rest=""):
    return python(use, PEDAL + member, rest), "pedal"


def in_script(use, member="", rest="", path="post.js"):
    return script(use, JS_PEDAL + member, rest, path), "pedal"


# `send_parcel` runs the named function, which calls `oil_chain`.
ASSIGNED = {
    "by a subclass": in_python("self.travel(z)", "def __init__(self): self.travel = self.pedal"),
    "in a subclass's body": in_python("self.travel(z)", "travel = pedal"),
    "over a method": in_python("self.walk(z)", "def __init__(self): self.walk = self.pedal"),
    "over a method, in the body": in_python("self.walk(z)", "walk = pedal"),
    "by other code": in_python("other.travel(z)", rest="def fit(a, b): a.travel = b.pedal"),
    "from a parameter": in_python(
        "other.travel(z)", "def fit(self, how): self.travel = how", "Cyclist().fit(Cyclist.pedal)"
    ),
    "by unpacking": in_python("other.travel(z)", "def fit(self): self.n, self.travel = 1, self.pedal"),
    "by setattr": in_python("other.walk(z)", rest="setattr(Courier, 'walk', Cyclist.pedal)"),
    "in a namespace": in_python(
        "other.travel(z)", rest="import types\nn = types.SimpleNamespace(travel=Cyclist.pedal)"
    ),
    "under a computed name": in_python("self.travel(z)", "def fit(self, n): setattr(self, n, self.pedal)"),
    "returned by a property": in_python("other.travel(z)", "@property\n    def travel(self): return self.pedal"),
    "js: by a subclass": in_script("this.travel(x)", "constructor() { super(); this.travel = this.pedal; }"),
    "js: as a field": in_script("other.travel(x)", "travel = this.pedal.bind(this);"),
    "js: over a method": in_script("this.walk(x)", "fit() { this.walk ||= this.pedal; }"),
    "js: on a prototype": in_script("this.walk(x)", rest="Courier.prototype.walk = Cyclist.prototype.pedal;"),
    "js: by a string": in_script("other.travel(x)", rest="export function fit(a, b) { a['travel'] = b.pedal; }"),
    "js: in a literal": in_script("other.travel(x)", rest="export const bike = { travel: new Cyclist().pedal };"),
    "ts: as a parameter": in_script(
        "other.travel(x)",
        "constructor(public travel: any) { super(); }",
        "new Cyclist(Cyclist.prototype.pedal);",
        "post.ts",
    ),
}
IMPLIED = {
    "for": dunder("return [part for part in other]", "__iter__"),
    "with": dunder("with other: pass", "__exit__"),
    "operator": dunder("return z + other", "__radd__"),
    "subscript": dunder("other[z] = 1", "__setitem__"),
    "truth": dunder("return 1 if other else 0", "__len__"),
    "format": dunder("return f'{other}'", "__format__"),
    "builtin": dunder("return sorted(other)", "__lt__"),
    "missing attribute": dunder("return other.size", "__getattr__"),
    "aliased dunder": in_python("return list(other)", "__iter__ = pedal"),
    "property()": in_python("return other.speed", "speed = property(pedal)"),
    "raise": (python("raise Cyclist", "def __init__(self): oil_chain()"), "__init__"),
    "js: for": (script("for (const a of other) {}", "*[Symbol.iterator]() { oil_chain(); }"), "[Symbol.iterator]"),
    "js: spread": (
        script("[...other]", rest="Cyclist.prototype[Symbol.iterator] = function* () { oil_chain(); };"),
        "Symbol.iterator",
    ),
    "js: template": (script("`${other}`", "toString() { return oil_chain(); }"), "toString"),
    "js: await": (script("await other", "then(done) { done(oil_chain()); }"), "then"),
    "js: setter": (script("other.speed = x", "set speed(x) { oil_chain(); }"), "speed"),
    "js: destructuring": (script("const { speed } = other", "get speed() { return oil_chain(); }"), "speed"),
    "js: proxy": (script("other.size", rest="new Proxy({}, { get() { return oil_chain(); } });"), "get"),
}
IN_RUST = {
    "rust: drop": (rust("", "impl Drop for Bike { fn drop(&mut self) { oil_chain(); } }"), "drop"),
    "rust: operator": (
        rust(
            "other + x;",
            "impl std::ops::Add<u8> for Bike { type Output = u8; fn add(self, x: u8) -> u8 { oil_chain() } }",
        ),
        "add",
    ),
}
CASES = ASSIGNED | IMPLIED | IN_RUST
# Nothing hidden runs here, so the question must stay.
FAIR = {
    "data of that name": python("other.travel(z)", "def fit(self): self.travel = 3"),
    "an unrelated class's attribute": python(
        "self.walk(z)", rest="class Dog:\n    def fit(self, how): self.walk = how"
    ),
    "a builtin's method": python("'a'.format(z)", "def fit(self, how): self.format = how"),
    "js: a key of a literal": script("this.walk(x)", rest="export const fit = (how) => ({ walk: how });"),
}


@pytest.fixture(scope="module")
def graphs():
    projects = FAIR | {name: project for name, (project, _) in CASES.items()}

    def of(names):
        trees = [CodeTree(BUILDER_LANGUAGES[projects[name][0]], projects[name][1]) for name in names]
        return dict(zip(names, CallGraph.of_many(trees), strict=True))

    found = of([name for name in projects if name not in IN_RUST])
    return lambda name: found.get(name) or (found.update(of(list(IN_RUST))) or found[name])


def cases(names):
    return [pytest.param(name, marks=[needs_rust_analyzer] if name in IN_RUST else []) for name in names]


def named(graph, name):
    return graph.named[name][0]


@pytest.mark.parametrize("case", cases(CASES))
def test_graphcode_in_both_directions(graphs, case):
    graph, hidden = graphs(case), CASES[case][1]
    for anchor, direction, hops, runs in (
        ("send_parcel", "downstream", 1, {hidden}),
        ("send_parcel", "downstream", 2, {hidden, "oil_chain"}),
        ("oil_chain", "upstream", 2, {hidden, "send_parcel"}),
    ):
        question = ask(graph, named(graph, anchor), direction, hops)
        assert runs <= {*question.gold, *question.neutral} or graph.hides_calls(question.followed, direction)


@pytest.mark.parametrize("case", cases(IMPLIED | IN_RUST))
def test_an_implied_call_drops_no_callees_question_and_forgives_no_other_function(graphs, case):
    question = ask(graphs(case), named(graphs(case), "send_parcel"), "downstream", 1)
    assert first_fault(question) is None and question.gold == ["stamp", "weigh"]
    assert not {"oil_chain", "unrelated"} & set(question.neutral)


@pytest.mark.parametrize("case", FAIR)
def test_a_namesake_that_cannot_be_called_drops_nothing(graphs, case):
    assert first_fault(ask(graphs(case), named(graphs(case), "send_parcel"), "downstream", 1)) is None


@pytest.mark.parametrize("case", cases(CASES))
def test_codeladder(graphs, case):
    calls, hidden = Calls(graphs(case)), CASES[case][1]
    for kind, anchor, runs in (
        (Callees, "send_parcel", {hidden, "oil_chain"}),
        (Callers, "oil_chain", {"send_parcel"}),
    ):
        function, asker = named(calls.graph, anchor), kind({}, {})
        answer = asker.solve(calls, function, "")
        assert answer.fault or runs <= {f.name for f in (*answer.gold, *asker.implied(calls, function, answer))}


@pytest.mark.parametrize("case", ["js: by a subclass", "js: in a literal", "js: setter"])
def test_a_parameter_flows_into_a_hidden_call(graphs, case):
    calls, flow = Calls(graphs(case)), Flow({}, {})
    anchor = named(calls.graph, "send_parcel")
    answer = flow.solve(calls, anchor, "x")
    assert answer.fault or CASES[case][1] in {f.name for f in answer.neutral | flow.implied(calls, anchor, answer)}


@pytest.mark.parametrize(
    "case", ["by a subclass", "over a method, in the body", "from a parameter", "for", "property()"]
)
def test_dra(graphs, case):
    corpus = Corpus(Project(Source("post", "post", ""), {"python": graphs(case).tree}), len)
    (anchor,) = corpus.anchors
    found = corpus.callees.get(anchor)
    assert (found is None and case in ASSIGNED) or CASES[case][1] in {function.name for function in found.possible}


def test_a_question_is_dropped_if_any_function_could_be_an_answer():
    language, texts = python("return other", "def __eq__(self, other): return oil_chain()")
    texts["more.py"] = "".join(f"def spare_{n}(): pass\n" for n in range(30))
    graph = CallGraph(CodeTree(BUILDER_LANGUAGES[language], texts))
    faults = [first_fault(ask(graph, named(graph, "oil_chain"), "upstream", hops)) for hops in (1, 2)]
    assert faults == [None, "calls that the language makes"]


def test_a_question_is_dropped_if_an_implied_name_would_forgive_a_mistake():
    language, texts = script("new Map().get(x)", rest="new Proxy({}, { get() {} });")
    graph = CallGraph(CodeTree(BUILDER_LANGUAGES[language], texts))
    assert first_fault(ask(graph, named(graph, "send_parcel"), "downstream", 1)) == "calls that the language makes"
