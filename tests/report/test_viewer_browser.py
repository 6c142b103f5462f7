"""The report's page, driven in headless Chromium."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.data import select
from lm_eval_longcode.kinds.tasks import parse_task
from lm_eval_longcode.report.document import ReportOptions, write_report
from lm_eval_longcode.run.jobs import Job
from tests.support.runs import make_record, scripted_records, write_model_run

playwright = pytest.importorskip("playwright.sync_api", reason="the playwright package is not installed")
expect = playwright.expect
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="there is no Chromium on PATH")

PATIENCE = 120_000  # milliseconds; only a failing test waits that long
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
HOSTILE = "</script><img src=x onerror=alert(1)>&of=#"
LONG_NAME = "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8"
GOLD = "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result"


def episode_record(protocol):
    """Play a real episode whose first turn makes three calls."""
    selection = select(parse_task("graphcode_upstream_1hop"), Options(tool_protocol=protocol))
    job = Job(selection.dataset, next(selection.entries()), selection.setup)
    episode = job.start()
    calls = [
        {"name": "list_directory", "arguments": {"path": "."}},
        {"name": "read_file", "arguments": {"path": "gone.py"}},
        {"name": "read_file", "arguments": {"path": episode.sample.anchor.path, "start_line": 1, "end_line": 3}},
    ]
    if protocol == "native":
        episode.receive(Reply("Let me look.", "tool_calls", tool_calls=[call | {"id": "same"} for call in calls]))
    else:
        episode.receive(Reply("".join(f"<tool_call>{json.dumps(call)}</tool_call>" for call in calls), "stop"))
    episode.receive(Reply(episode.sample.reference, "stop"))
    job.finish(episode)
    return job.record


def random_texts():
    """Return replies that repeat lines at other indentations, as the page's storage of texts must bear."""
    rng = random.Random(0)
    lines = ["", "x = 1", "return x", "\tif y:", "é😀", HOSTILE, "a\u2028b"]
    return [
        "\n".join(["def f():", *(" " * rng.choice([0, 0, 4]) + rng.choice(lines) for _ in range(60))]) for _ in range(3)
    ]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    replies = [
        GOLD.replace("price", "cost") + "\n\ndef helper():\n    pass\n\ndef ghost():\n    pass",
        "<think>Let me see",
        HOSTILE,
        GOLD + "\n\n# " + random.Random(0).randbytes(400_000).hex(),  # more than the budget below
        *random_texts(),
    ]
    fields = {"gold": [GOLD, "def tax(x):\n    return x"], "neutral": ["helper"], "real_items": ["total", "helper"]}
    copied = [make_record("dra_t1", n, length="8k", reply=reply, **fields) for n, reply in enumerate(replies)]
    ladder = scripted_records(["callers"], 6, lambda number, step: 19 - step - number % 2)
    weaker = scripted_records(["callers"], 6, lambda number, step: 9 - step)
    weaker[0] = replace(weaker[0], reply=json.dumps(weaker[0].gold[:10]))  # 66.67, which is shown as 66.7
    runs = [
        write_model_run(root / "a", LONG_NAME, [*ladder, *copied, episode_record("native")]),
        write_model_run(root / "b", HOSTILE, [*weaker, *copied[:1], episode_record("text")]),
    ]
    write_report(runs, root / "report", ReportOptions(megabytes_a_run=0.5))
    (root / "sent").mkdir()
    shutil.copy(root / "report/index.html", root / "sent")
    return root


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=PATIENCE)
        yield driver.chromium.launch(executable_path=BROWSER, args=OFFLINE)


@pytest.fixture
def visit(browser, report):
    """Opens the page, by default the copy that was sent alone, and fails on any script error or dialog."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def go(state="", folder="sent"):
        page.goto(f"{(report / folder / 'index.html').as_uri()}#{state}")
        expect(page.locator("#sample h3").first).to_be_attached()
        return page

    yield go
    page.close()
    assert not faults


def test_the_summary_and_its_files_on_any_screen(visit, report):
    page = visit("codeladder")
    for part in (".lead", ".overview table", ".overview img"):
        expect(page.locator(f"#codeladder {part}")).to_be_in_viewport(ratio=1)
    expect(page.locator("#codeladder .lead")).to_contain_text(f"The lead of {LONG_NAME} over {HOSTILE} is significant")
    slope_rows = page.locator("#codeladder-slope tbody tr:visible")
    expect(slope_rows).to_contain_text(["falls", "falls"])
    offered = set(page.eval_on_selector_all("[data-file]", "buttons => buttons.map(button => button.dataset.file)"))
    folder = report / "report"
    written = {f"{name}/{path.name}" for name in ("tables", "figures") for path in (folder / name).iterdir()}
    assert offered == written | {"methods.txt"}
    for name in ("tables/codeladder-slope.tex", "figures/codeladder-length.pdf", "figures/codeladder-average.png"):
        with page.expect_download() as download:
            page.locator(f'[data-file="{name}"]').click()
        assert download.value.path().read_bytes() == (folder / name).read_bytes()

    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    for state in ("sample=dra_t1-8k-000", "task=graphcode_upstream_1hop"):
        visit(state)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 28)")
    expect(page.locator("body")).to_have_css("color", "rgb(227, 231, 235)")


def test_a_sample_explains_its_score(visit, report):
    page = visit("sample=dra_t1-8k-000")
    marks = {"matched": "total credit", "missed": "tax", "extra": "ghost invented", "neutral": "helper"}
    for verdict, text in marks.items():
        expect(page.locator(f".marks .{verdict} li")).to_contain_text([text])
    expect(page.locator(".diff .removed")).to_have_text("- result += item.price")
    expect(page.locator(".diff .added")).to_have_text("+ result += item.cost")
    expect(visit("sample=dra_t1-8k-001").locator("#sample .warning")).to_contain_text("holds only reasoning")
    expect(visit("sample=dra_t1-8k-002").locator("#sample .warning")).to_contain_text("no function's definition")
    reply = page.locator('pre[aria-label="Reply"]')
    expect(reply).to_have_text(HOSTILE)
    for number, text in enumerate(random_texts(), 4):
        expect(visit(f"sample=dra_t1-8k-00{number}").locator("#sample h3")).to_contain_text(f"00{number}")
        assert reply.text_content() == text

    assert (report / "sent/index.html").stat().st_size <= 2 * 500_000
    visit("sample=dra_t1-8k-003").get_by_role("button", name="Show them whole").click()
    expect(page.locator("#sample")).to_contain_text("which is not beside this page")
    expect(reply).to_contain_text("characters left out")
    visit("sample=dra_t1-8k-003", folder="report").get_by_role("button", name="Show them whole").click()
    expect(page.get_by_role("button", name="Show them whole")).to_have_count(0)
    assert len(reply.text_content()) == len(GOLD) + 800_004


def test_each_call_stands_beside_its_result_under_both_protocols(visit):
    page = visit("task=graphcode_upstream_1hop")
    for run in (LONG_NAME, HOSTILE):
        page.locator(".switcher a", has_text=run).click()
        expect(page.locator("#sample h3").first).to_contain_text(run)
        expect(page.locator(".turn")).to_have_count(2)
        calls, results = page.locator(".exchange .call"), page.locator(".exchange .result")
        expect(calls).to_contain_text(["list_directory(", "gone.py", '"end_line": 3'])
        expect(results).to_contain_text(["/", "There is no file gone.py", "3: "])
        call, result = calls.nth(1).bounding_box(), results.nth(1).bounding_box()
        assert call["y"] == result["y"] and call["x"] + call["width"] <= result["x"]


def test_the_address_holds_the_filters_and_the_sample(visit):
    page = visit("samples")
    count, heading = page.locator("#count"), page.locator("#sample h3").first
    page.select_option("[name=task]", "codeladder_callers")
    page.select_option("[name=run]", HOSTILE)
    page.locator("[name=low]").press_sequentially("66.7")
    expect(page.locator("#list tbody td:nth-child(3)")).to_have_text(["66.7"])
    page.locator(".switcher a", has_text="128k").click()
    expect(heading).to_have_text(f"callers-128k-000, {HOSTILE}")
    page.locator(".switcher a", has_text=LONG_NAME).click()
    page.reload()
    expect(heading).to_have_text(f"callers-128k-000, {LONG_NAME}")
    expect(page.locator("#sample .lead")).to_contain_text("Score 75.0")
    expect(page.locator("[name=low]")).to_have_value("66.7")
    for _ in range(3):
        page.go_back()
    expect(page.locator("[name=low]")).to_have_value("")
    expect(count).to_have_text("1–10 of 30 samples")
    page.go_back()
    expect(page.locator("[name=run]")).to_have_value("")
    expect(count).to_have_text("1–10 of 60 samples")


def test_the_keyboard_never_loses_the_focus(visit):
    page = visit("task=codeladder_callers&length=8k")
    heading, focused = page.locator("#sample h3").first, page.locator(":focus")
    page.locator("#next").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(heading).to_have_text(f"callers-8k-001, {LONG_NAME}")
    expect(focused).to_have_text("callers-8k-001")
    page.locator(".switcher a", has_text="64k").press("Enter")
    expect(heading).to_have_text(f"callers-64k-001, {LONG_NAME}")
    expect(focused).to_have_text("64k: 75.0")
    page.locator("#next").press("Enter")
    expect(page.locator("#count")).to_have_text("11–12 of 12 samples")
    expect(focused).to_have_id("next")
