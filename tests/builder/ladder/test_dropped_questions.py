"""Each rule that drops a question. Every case is one change to a project whose questions are fair."""

import random
from collections import Counter

import pytest

from dataset_builder.analysis.language import CodeTree
from dataset_builder.excerpts import ShownProject
from dataset_builder.excerpts.corpus import LadderCorpus
from dataset_builder.excerpts.renaming import name_pool, new_names
from dataset_builder.languages import BUILDER_LANGUAGES
from dataset_builder.settings import Settings
from dataset_builder.suites.codeladder.choosing import LADDER_KINDS, Chooser
from dataset_builder.suites.codeladder.contexts import LadderComposer
from tests.support.ladder_projects import resolve_at_once
from tests.support.rust import needs_rust_analyzer

DESCRIPTION = "Work out the invoice total from price and quantity, less the discount, with tax and shipping added."
BODY = """
    subtotal = order.price * order.quantity
    discount = subtotal * order.discount_rate if order.is_member else 0
    tax = (subtotal - discount) * order.tax_rate
    shipping = order.weight * order.shipping_rate
    return round(subtotal - discount + tax + shipping, 2)
"""
INVOICE = f'def bill(order):\n    """{DESCRIPTION}"""{BODY}'
FILES = {
    "start.py": "from steps import second\ndef first(x):\n    return second(x)\ndef other(w):\n    return second(w)\n",
    "steps.py": (
        "def second(y):\n    return third(y)\n"
        "def third(z):\n    return fourth(z), fifth(z)\n"
        "def fourth(u):\n    return u\n"
        "def fifth(v):\n    return v\n"
    ),
    "invoice.py": INVOICE,
}
UNRELATED = (
    'def mix(pot):\n    """Stir flour and water in a bowl, knead the dough, then leave it to rise in an oven."""\n'
    + "".join(
        f"    {word} = pot.take({word!r}, minutes=20)\n" for word in ["flour", "water", "bowl", "dough", "oven", "rise"]
    )
)


def changed(path, old, new):
    assert old in FILES[path]
    return FILES | {path: FILES[path].replace(old, new)}


def added(path, text):
    return FILES | {path: FILES.get(path, "") + text}


def numbered(template, count):
    return "".join(template.format(n=n) for n in range(count))


ANCHORS = {"callers": ("third", ""), "callees": ("first", ""), "flow": ("first", "x")}
UNFAIR = [
    ("callees", changed("steps.py", ", fifth(z)", ""), "too few or too many gold functions"),
    ("callers", added("start.py", numbered("def m{n}():\n    second(1)\n", 13)), "too few or too many gold functions"),
    ("callees", changed("steps.py", "third(y)", "third(y), fourth(y), fifth(y)"), "the last hop is empty"),
    ("callees", {"steps.py": FILES["steps.py"] + FILES["start.py"].partition("\n")[2]}, "all in one file"),
    ("callees", added("steps.py", 'print "old"\n'), "a file that the grammar misreads"),
    ("callers", added("steps.py", numbered("def m{n}():\n    return third\n", 4)), "more neutral than gold"),
    ("callers", added("start.py", "third = 3\n"), "the anchor keeps its name"),
    (
        "callees",
        changed("steps.py", "return v", f"return {list(range(5000))}"),
        "the evidence does not fit the shortest context",
    ),
    ("flow", changed("steps.py", "return u", "u = 1"), "the parameter is rebound"),
    ("flow", changed("steps.py", "return u", "def inner(): return u"), "a nested function uses the parameter"),
    (
        "flow",
        changed("steps.py", "(u):\n    return u", "(u, f):\n    f(u)"),
        "the parameter is passed to a value that is called",
    ),
    ("flow", changed("steps.py", "fifth(v)", "fifth(*v)"), "the parameter lands in a pattern or a variadic parameter"),
    ("flow", changed("steps.py", "fifth(z)", "fifth(*[], z)"), "the parameter is passed after a spread argument"),
    ("find", changed("invoice.py", DESCRIPTION, "Make the invoice."), "the description is too short or too long"),
    ("find", changed("invoice.py", DESCRIPTION, DESCRIPTION * 9), "the description is too short or too long"),
    ("find", changed("invoice.py", BODY, "\n    return order.total\n"), "the function is trivial or too long"),
    ("find", changed("invoice.py", BODY, BODY * 20), "the function is trivial or too long"),
    ("find", added("start.py", "bill = 3\n"), "the function keeps its name"),
    (
        "find",
        added("start.py", 'HELP = "the invoice total from price"\n'),
        "five words in a row of the description stand in the code",
    ),
    (
        "find",
        added("start.py", numbered("def m{n}(invoice, total, price, quantity, discount, tax, shipping): pass\n", 40)),
        "the description has little to do with the code",
    ),
]
CONFLICTS = [
    ("callees", FILES, "much the same gold as another question"),
    ("find", added("invoice.py", UNRELATED), "another question's answer is in the same file"),
    ("find", added("copy.py", f"def again(order):{BODY}"), "a near-copy or a like description"),
    (
        "find",
        added("like.py", f'def again():\n    """{DESCRIPTION}"""\n    pass\n'),
        "a near-copy or a like description",
    ),
]
PADDED = added("padding.py", numbered("SETTING_{n} = {n}\n", 2500))


def count(text):
    return len(text) // 4


@pytest.fixture(scope="module", autouse=True)
def one_server(tmp_path_factory):
    """Resolves all the projects at once. Each test then finds its own in the cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LONGCODE_CACHE", str(tmp_path_factory.mktemp("cache")))
        resolve_at_once([corpus_of(files) for _, files, _ in (*UNFAIR, *CONFLICTS, ("", PADDED, ""))])
        yield


def corpus_of(files, language="python"):
    return LadderCorpus("toy", CodeTree(BUILDER_LANGUAGES[language], files))


def show(files, language="python"):
    corpus, rng = corpus_of(files, language), random.Random(0)
    return ShownProject(corpus, new_names(corpus, name_pool([corpus], rng), rng), True, count)


def ask(name, project):
    """Returns whether the kind's one question is fair, and what was dropped."""
    dropped = Counter()
    kind = LADDER_KINDS[name]({project.corpus.language.name: [project]}, dropped)
    if name == "find":
        return bool(kind.candidates(project, random.Random(0))), dropped
    anchor, parameter = ANCHORS[name]
    return bool(kind.question(project, project.corpus.calls.graph.named[anchor][0], parameter)), dropped


@pytest.mark.parametrize("kind", LADDER_KINDS.names())
def test_the_unchanged_project_gives_a_question(kind):
    assert ask(kind, show(FILES)) == (True, {})


@pytest.mark.parametrize(("kind", "files", "reason"), UNFAIR, ids=[case[2] for case in UNFAIR])
def test_an_unfair_question_is_dropped_and_counted(kind, files, reason):
    assert ask(kind, show(files)) == (False, {f"{kind}: {reason}": 1})


@pytest.mark.parametrize(("name", "files", "reason"), CONFLICTS, ids=[case[2] for case in CONFLICTS])
def test_a_question_that_another_could_be_taken_for_is_dropped(name, files, reason):
    project = show(files)
    kind = LADDER_KINDS[name]({"python": [project]}, Counter())
    question, *earlier = kind.candidates(project, random.Random(0))
    assert kind.conflict(question, earlier) == reason
    assert not earlier or kind.conflict(question, []) is None


def choose(project):
    dropped, projects = Counter(), {"python": [project]}
    chooser = Chooser(projects, Settings(("callers",), samples=1), dropped)
    chooser.choose(LadderComposer(projects, count))
    return [question.anchor.name for question in chooser.chosen["callers"]], dropped


def test_a_question_is_dropped_if_its_shortest_context_cannot_be_filled():
    chosen, dropped = choose(show(FILES))
    assert chosen == [] and dropped["callers: the shortest context cannot be filled"] == 1


@pytest.mark.slow
def test_a_question_is_dropped_if_its_shortest_context_gives_other_gold():
    assert choose(show(PADDED))[0] == ["third"]
    project = show(PADDED)
    project.texts[project.corpus.files["start.py"]][0] = ""  # the import, without which its calls lead nowhere
    chosen, dropped = choose(project)
    assert chosen == [] and dropped["callers: the shortest context gives other gold"] == 1


@needs_rust_analyzer
@pytest.mark.slow
def test_a_parameter_beside_a_call_in_a_macro_is_not_asked_about():
    files = {
        "src/lib.rs": "mod steps;\npub fn first(x: u8) { steps::second(x) }\n",
        "src/steps.rs": (
            "pub fn second(y: u8) { third(y) }\nfn third(z: u8) { fourth(z) }\n"
            'fn fourth(u: u8) { println!("{}", fifth(u)) }\nfn fifth(v: u8) -> u8 { v }\n'
        ),
    }
    reason = "flow: the parameter stands beside a call that the grammar does not see"
    assert ask("flow", show(files, "rust")) == (False, {reason: 1})
