"""Release `ladder1`, and the rules of prompt version 2: those of version 1, with CodeLadder and Rust's files.

Nothing that this package renders or says may change.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.suites import version1 as v1
from lm_eval_longcode.suites.codeladder import rendering, wording
from lm_eval_longcode.suites.codeladder import rendering as export_rows
from lm_eval_longcode.suites.rules import Rules, SuiteRules

BUDGET = 1024
PROMPT = rendering.LadderPrompt(wording.PREAMBLE, wording.question, BUDGET)
FILES = replace(v1.FILES, code_suffixes=(*v1.FILES.code_suffixes, ".rs"), fixed_cache_tag=None)
CODELADDER_RULES = SuiteRules(
    wording=Wording(no_context=wording.no_context),
    open_renderer=partial(rendering.LadderRenderer, PROMPT),
    read_export_row=partial(export_rows.read_row, PROMPT.preamble),
    shared_table="contexts",
    budgets=dict.fromkeys(("8k", "16k", "32k", "64k", "128k", "256k", "512k", "1m"), BUDGET),
)
RULES = Rules("2", FILES, {**v1.RULES.suites, "codeladder": CODELADDER_RULES})
