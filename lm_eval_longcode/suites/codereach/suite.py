"""CodeReach's tasks: the text around each target, and the scores of a sample's probes."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, NoReturn

from lm_eval_longcode.agent.episodes import LikelihoodEpisode
from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.layout import dedent
from lm_eval_longcode.core.record import ProbeRecord
from lm_eval_longcode.core.sample import WINDOWS
from lm_eval_longcode.errors import LongcodeError
from lm_eval_longcode.scoring.grades import Gold
from lm_eval_longcode.suites.kind import BITS, Kind, Suite


class Spelling(NamedTuple):
    """How one language writes these things."""

    comment: str
    stub_start: str  # before a stub's name
    statement_end: str
    stub_end: str  # after a stub's parameter list
    probe_files: Mapping[str, str]  # by kind, the name of the file that a group's probes stand in


_SCRIPT = Spelling("//", "declare function ", ";", ";", {"signature": "index.d.ts", "call": "callers.ts"})
SPELLINGS = {
    "python": Spelling("#", "def ", "", ": ...", {"signature": "stubs.pyi", "call": "callers.py"}),
    "typescript": _SCRIPT,
    "javascript": _SCRIPT._replace(probe_files={"signature": "index.d.ts", "call": "callers.js"}),
    "rust": Spelling("//", "fn ", ";", ";", {"signature": "stubs.rs", "call": "callers.rs"}),
}


class ProbeText(NamedTuple):
    lead: str
    target: str
    end: str


def plain_file(path: str, text: str, language: str) -> str:
    return f"{SPELLINGS[language].comment} File: {path}\n{text}"


def _signature_probe(name: str, parameters: str, spelling: Spelling) -> ProbeText:
    return ProbeText(f"{spelling.stub_start}{name}(", parameters, spelling.stub_end)


def _call_probe(name: str, caller: str, spelling: Spelling) -> ProbeText:
    return ProbeText(dedent(caller + name).removesuffix(name), name, f"(...){spelling.statement_end}")


# By kind: from a function's new name, and the stretch of real code that the recipe gives for its probe.
PROBES: Mapping[str, Callable[[str, str, Spelling], ProbeText]] = {"signature": _signature_probe, "call": _call_probe}


CODEREACH = Suite(
    name="codereach",
    title="CodeReach",
    main_key="gain",
    other_keys=("exact_match", "bits_per_byte"),
    wording=Wording(no_context=lambda repo: ""),
    budgets=dict.fromkeys(WINDOWS, 0),
    episode=LikelihoodEpisode,
    unit=BITS,
    metric_title="gain",
    extent_title="reach",
    length_digits=4,
    has_language_keys=True,
)


def probe_kind(name: str, asks: str) -> Kind:
    return Kind(
        name=name, suite=CODEREACH, title=name, asks=asks, answer="probes", format_reply="\n".join, grader=_refuse_reply
    )


def probe_scores(probes: Sequence[ProbeRecord]) -> dict[str, float]:
    """Return a sample's scores. `score` is its gain: the bits that a target costs after the twin, less its own."""
    return {
        "score": fmean(probe["twin_bits"] - probe["bits"] for probe in probes),
        "exact_match": fmean(probe["is_greedy"] for probe in probes),
        "bits_per_byte": sum(probe["bits"] for probe in probes) / sum(probe["bytes"] for probe in probes),
    }


def _refuse_reply(reply: str, gold: Gold) -> NoReturn:
    raise LongcodeError("CodeReach is scored by likelihood, so it has no reply to score. Run it with lm_eval.")


SIGNATURE = probe_kind("signature", "predict a function's parameter list from its name")
CALL = probe_kind("call", "predict which function a real caller calls next")
