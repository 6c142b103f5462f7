"""Release `reach1`, and the rules of prompt version 3: those of version 2, with CodeReach.

Nothing that this package renders may change.
"""

from __future__ import annotations

from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.suites import version2 as ladder1
from lm_eval_longcode.suites.codereach import rendering, wording
from lm_eval_longcode.suites.codereach import rendering as export_rows
from lm_eval_longcode.suites.rules import Rules, SuiteRules

CODEREACH_RULES = SuiteRules(
    wording=Wording(no_context=wording.no_context),
    open_renderer=rendering.ReachRenderer,
    read_export_row=export_rows.read_row,
    shared_table="contexts",
    budgets=dict.fromkeys(("2k", "4k", "8k", "16k", "32k", "64k", "128k", "256k", "512k", "1m"), 0),
)
RULES = Rules("3", ladder1.FILES, {**ladder1.RULES.suites, "codereach": CODEREACH_RULES})
