"""Release `v1`, and the rules of prompt version 1. Nothing that this package renders or says may change."""

from __future__ import annotations

from lm_eval_longcode.agent import wording as agent
from lm_eval_longcode.agent.setup import Wording
from lm_eval_longcode.core.file_filter import FileFilter
from lm_eval_longcode.suites import export_rows
from lm_eval_longcode.suites.graphcode import rendering as graphcode
from lm_eval_longcode.suites.longcodeu import rendering as longcodeu
from lm_eval_longcode.suites.longcodeu import wording as longcodeu_wording
from lm_eval_longcode.suites.rules import Rules, SuiteRules

FILES = FileFilter(
    code_suffixes=(".py", ".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"),
    prose_suffixes=(".md", ".mdx", ".qmd", ".rst"),
    names=("PKG-INFO", "METADATA", "package.json", "pyproject.toml"),
    fixed_cache_tag="",
)
LONGCODEU_RULES = SuiteRules(
    wording=Wording(no_context=longcodeu_wording.no_context),
    open_renderer=longcodeu.LongCodeURenderer,
    read_export_row=export_rows.read_longcodeu_row,
    budgets={"8k": 2048, "16k": 2048, "32k": 2048, "64k": 4096, "128k": 4096},
)
GRAPHCODE_RULES = SuiteRules(
    wording=Wording(no_context=lambda repo: agent.NO_TOOLS, agent=agent.AGENT_RULES),
    open_renderer=graphcode.GraphCodeRenderer,
    read_export_row=export_rows.read_graphcode_row,
    shared_table="files",
)
RULES = Rules("1", FILES, {"longcodeu": LONGCODEU_RULES, "graphcode": GRAPHCODE_RULES})
