"""The report's page, driven in headless Chromium."""

import json
import random
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import pytest

from lm_eval_longcode.core.exchange import Reply
from lm_eval_longcode.core.options import Options
from lm_eval_longcode.datasets import select
from lm_eval_longcode.report.document import ReportOptions, write_report
from lm_eval_longcode.runner.jobs import Job
from lm_eval_longcode.suites.tasks import parse_task
from tests.support.runs import make_record, probe_records, scripted_records, write_model_run

playwright = pytest.importorskip("playwright.sync_api", reason="the playwright package is not installed")
expect = playwright.expect
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(BROWSER is None, reason="there is no Chromium on PATH")]

STORED = Path(__file__).parents[1] / "stored"
PATIENCE = 30_000  # milliseconds; only a failing test waits that long
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
HOSTILE = "</script><img src=x onerror=alert(1)>&of=#"
LONG_NAME = "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8"
GOLD = "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result"


def episode_record(protocol):
    """Play a real episode whose first turn makes three calls."""
    selection = select(
        parse_task("graphcode_upstream_1hop"), Options(dataset=str(STORED / "format_1/recipe"), tool_protocol=protocol)
    )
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


def ladder_run(folder, model):
    """Write a run of a real dataset whose reply misses a method, and names a wrong function and an invented one."""
    options = {"dataset": str(STORED / "format_2/recipe")}
    selection = select(parse_task("codeladder_callees"), Options(**options))
    job = Job(selection.dataset, next(selection.entries()), selection.setup)
    episode = job.start()
    names = [*episode.sample.gold[1:], "mill/mill/day.py::liropi", "ghost.py::it's"]
    episode.receive(Reply(f"<answer>{json.dumps(names)}</answer>", "stop"))
    job.finish(episode)
    info = selection.dataset.info
    return write_model_run(folder, model, [job.record], options=options, dataset_name=info.name, dataset_hash=info.hash)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    replies = [
        GOLD.replace("price", "cost") + "\n\ndef helper():\n    pass\n\ndef ghost():\n    pass",
        "<think>Let me see",
        HOSTILE,
        f"{GOLD}\n\n# {random.Random(0).randbytes(400_000).hex()} haystackpin {'0' * 20_000}",  # over the budget
    ]
    fields = {"gold": [GOLD, "def tax(x):\n    return x"], "neutral": ["helper"], "real_items": ["total", "helper"]}
    copied = [make_record("dra_t1", n, length="8k", reply=reply, **fields) for n, reply in enumerate(replies)]
    ladder = scripted_records(["callers"], 6, lambda number, step: 20 - step - number % 2, question="Who calls Zebra?")
    weaker = scripted_records(["callers"], 6, lambda number, step: 9 - step)
    weaker[0] = replace(weaker[0], reply=json.dumps(weaker[0].gold[:10]))  # 66.67, which is shown as 66.7
    probes = probe_records(lambda *_: 1, groups=5, lengths=("2k", "4k"), kinds=["signature"])
    for record in probes:
        second = {"name": "tumera", "target": "path)", "definition": HOSTILE, "is_greedy": False}
        record.probes.append(record.probes[0] | second | {"bits": 20.4 if record.length == "2k" else 22})
    runs = [
        write_model_run(root / "a", LONG_NAME, [*ladder, *copied, *probes, episode_record("native")]),
        write_model_run(root / "b", HOSTILE, [*weaker, *copied[:1], episode_record("text")]),
    ]
    write_report(runs, root / "report", ReportOptions(megabytes_a_run=0.5, include_code=True))
    (root / "sent").mkdir()
    shutil.copy(root / "report/index.html", root / "sent")
    short = [record if record.length == "8k" else replace(record, status="too_long") for record in ladder]
    write_report([ladder_run(root / "c", "model")], root / "code", ReportOptions(include_code=True))
    write_report(
        [root / "c", Path("published:SmolLM2-135M"), write_model_run(root / "d", "short", short)],
        root / "withheld",
        ReportOptions(),
    )
    return root


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=PATIENCE)
        yield driver.chromium.launch(executable_path=BROWSER, args=OFFLINE)


@pytest.fixture(params=[1280, 400])
def width(request):
    return request.param


@pytest.fixture
def visit(browser, report, width):
    """Opens the page, by default the copy that was sent alone, and fails on any script error or dialog."""
    page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def go(state="", folder="sent"):
        page.goto(f"{(report / folder / 'index.html').as_uri()}#{state}")
        expect(page.locator("#count")).not_to_be_empty()
        return page

    yield go
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.close()
    assert not faults


wide_only = pytest.mark.parametrize("width", [1280])


def test_the_first_screen_names_the_winner_and_draws_one_figure(visit, width):
    page = visit()
    cards = page.locator(".card")
    expect(cards).to_have_count(4)
    for card in cards.all() if width == 1280 else [cards.first]:
        expect(card.locator(".lead")).to_be_in_viewport(ratio=1)
        expect(card.locator("table")).to_be_in_viewport(ratio=1)
    ladder = page.locator("#codeladder-overview")
    expect(ladder.locator(".lead")).to_have_attribute("data-outcome", "ahead")
    expect(ladder.locator(".ranked th")).to_contain_text([f"1. {LONG_NAME}", f"2. {HOSTILE}"])
    expect(ladder.locator(".ranked td")).to_contain_text(["87.5 ± 2.9", "32k"])
    expect(ladder.locator("dfn")).to_have_text(["F1", "Effective length", "±"])
    expect(ladder.locator("img")).to_have_count(1)
    # One episode gives no point, so it gets a sentence and no download.
    expect(page.locator("#graphcode-overview .undrawn")).to_have_count(1)
    expect(page.locator("#graphcode-overview [data-file]")).to_have_count(0)
    row = visit(folder="withheld").locator(".card tr", has_text="short")
    row.locator("summary").click()
    expect(row).to_contain_text("24 of 30 samples at 16k to 128k")


def test_a_table_keeps_the_names_of_its_rows_and_no_figure_scrolls(visit, width):
    page = visit("codeladder-paired")
    table = page.locator("#codeladder-paired .scroll")
    table.evaluate("box => box.scrollLeft = box.scrollWidth")
    expect(table.locator("tbody th").first).to_contain_text(HOSTILE)
    for cell in ("tbody th", "td:last-child"):
        expect(table.locator(cell).first).to_be_in_viewport(ratio=0.95)
    for image in page.locator("img").all():
        shown, pixels = image.evaluate("image => [image.width, image.naturalWidth]")
        assert shown <= width and 7 / 72 * 200 * shown / pixels >= 8  # The pixels of a label of 7 points.
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 28)")


@wide_only
def test_the_page_offers_every_file(visit, report):
    page, folder = visit(), report / "report"
    offered = set(page.eval_on_selector_all("[data-file]", "buttons => buttons.map(button => button.dataset.file)"))
    written = {f"{name}/{path.name}" for name in ("tables", "figures") for path in (folder / name).iterdir()}
    assert offered == written | {"methods.txt", "headline.txt", "numbers.csv"}
    for name in (
        "headline.txt",
        "numbers.csv",
        "figures/codeladder-length.pdf",
        "figures/codereach-distance.png",
    ):
        with page.expect_download() as download:
            page.locator(f'[data-file="{name}"]').click()
        assert download.value.path().read_bytes() == (folder / name).read_bytes()


def test_a_missed_or_wrong_function_opens_its_code_or_gives_the_command(visit, command):
    page = visit("sample=callees-8k-000", folder="code")
    page.locator(".missed button", has_text="Sieve.liropi").click()
    expect(page.locator(".missed .code pre")).to_contain_text("def liropi(self")
    expect(page.locator(".missed .code pre")).to_be_in_viewport()
    page.locator(".extra button", has_text="day.py::liropi").click()
    expect(page.locator(".extra .code h5")).to_have_text("mill/mill/day.py::liropi")
    page.locator(".anchor summary").click()
    expect(page.locator(".anchor pre")).to_contain_text("def ")

    visit("sample=callees-8k-000", folder="withheld").locator(".missed button").click()
    expect(page.locator("#overview")).to_contain_text("--include-code puts them in")
    code, printed = command(*shlex.split(page.locator(".missed .command").text_content()))
    assert code == 0 and "def liropi(self" in printed


def test_a_probe_shows_its_definition_and_its_bits(visit):
    page = visit("sample=signature-2k-000")
    expect(page.locator("#sample .lead")).to_contain_text("Gain 0.30 bits a probe. Greedy decoding gives 1 of the 2")
    expect(page.locator(".probes tbody tr").last.locator("td")).to_have_text(
        ["tumera", "-0.40", "20.40", "20.00", "1843", "no"]
    )
    page.get_by_role("button", name="tumera").click()
    expect(page.locator("#sample mark")).to_have_text("path)")
    expect(page.locator('pre[aria-label="Definition"]')).to_have_text(HOSTILE)
    expect(visit("task=codereach_signature&failed=yes").locator("#list tbody a")).to_contain_text(["-4k-"] * 5)
    expect(page.locator("#count")).to_have_text("1–5 of 5 samples")


def test_a_published_run_says_that_it_holds_scores_only(visit):
    page = visit("task=codereach_call", folder="withheld")
    expect(page.locator("#sample .warning").first).to_contain_text("scores only")
    expect(page.locator(".probes td").first).to_have_text("probe 1")
    expect(page.locator("#sample button")).to_have_count(0)


def test_searching_and_choosing_a_sample(visit):
    page = visit("samples")
    search, count = page.locator("[name=text]"), page.locator("#count")
    search.fill("ITEM.COST")
    expect(page.locator("#list tbody a")).to_have_text(["dra_t1-8k-000"] * 2)
    search.fill("let me look")  # An earlier turn of an episode.
    expect(count).to_have_text("1–1 of 1 samples")
    search.fill("zebra")  # A word of a question.
    expect(count).to_have_text("1–10 of 60 samples")
    search.fill("callers-2")
    expect(count).to_have_text("1–10 of 10 samples")
    page.get_by_label("Failed").check()
    expect(count).to_have_text("1–9 of 9 samples")
    page.locator("#list tbody tr").last.click()
    expect(page.locator("#sample h3")).to_have_text(f"callers-128k-002, {HOSTILE}")
    expect(page.locator("#sample .lead")).to_be_in_viewport(ratio=1)

    expect(visit("text=haystackpin", folder="report").locator("#count")).to_have_text("No sample matches.")
    page.get_by_role("button", name="Search them whole").click()
    expect(page.locator("#list tbody a")).to_have_text(["dra_t1-8k-003"])


def test_a_link_to_an_unknown_run_says_so(visit):
    for state in ("sample=dra_t1-8k-000&of=gone", "run=gone"):
        warning = visit(state).locator("#sample .warning")
        expect(warning).to_contain_text('This report has no run "gone"')
        expect(warning).to_be_in_viewport()
    visit(f"sample=dra_t1-8k-001&of={quote(HOSTILE, safe='')}")
    expect(warning).to_contain_text("does not have the sample dra_t1-8k-001")


def test_a_sample_explains_its_score(visit, report):
    page = visit("sample=dra_t1-8k-000")
    marks = {"partial": "total found but miscopied", "missed": "tax", "extra": "ghost invented", "neutral": "helper"}
    for verdict, text in marks.items():
        expect(page.locator(f".marks .{verdict} li")).to_contain_text([text])
    expect(page.locator(".partial li")).to_have_css("background-color", "rgb(255, 246, 224)")
    page.locator(".missed button").click()
    expect(page.locator(".missed .code pre")).to_have_text("def tax(x):\n    return x")
    expect(page.locator(".diff .removed")).to_have_text("- result += item.price")
    expect(page.locator(".diff .added")).to_have_text("+ result += item.cost")
    expect(visit("sample=dra_t1-8k-001").locator("#sample .warning")).to_contain_text("only reasoning")
    expect(visit("sample=dra_t1-8k-002").locator("#sample .warning")).to_contain_text("no answer")
    reply = page.locator('pre[aria-label="Reply"]')
    expect(reply).to_have_text(HOSTILE)

    assert (report / "sent/index.html").stat().st_size <= 2 * 500_000
    visit("sample=dra_t1-8k-003").get_by_role("button", name="Show them whole").click()
    expect(page.locator("#sample")).to_contain_text("which is not beside this page")
    expect(reply).to_contain_text("characters left out")
    visit("sample=dra_t1-8k-003", folder="report").get_by_role("button", name="Show them whole").click()
    expect(page.get_by_role("button", name="Show them whole")).to_have_count(0)
    assert len(reply.text_content()) == len(GOLD) + 820_017


@wide_only
def test_each_call_stands_beside_its_result_under_both_protocols(visit):
    page = visit("task=graphcode_upstream_1hop")
    for run in (LONG_NAME, HOSTILE):
        page.locator(".switcher a", has_text=run).click()
        expect(page.locator("#sample h3").first).to_contain_text(run)
        expect(page.locator(".turn")).to_have_count(2)
        calls, results = page.locator(".exchange .call"), page.locator(".exchange .result")
        expect(calls).to_contain_text(["list_directory", "gone.py", '"end_line": 3'])
        expect(results).to_contain_text(["/", "There is no file gone.py", "3: "])
        call, result = calls.nth(1).bounding_box(), results.nth(1).bounding_box()
        assert call["y"] == result["y"] and call["x"] + call["width"] <= result["x"]


@wide_only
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
    expect(page.locator("#sample .lead")).to_contain_text("Score 80.0")
    expect(page.locator("[name=low]")).to_have_value("66.7")
    page.get_by_role("link", name="Methods").click()
    page.get_by_role("link", name="Samples").click()
    expect(page.locator("[name=low]")).to_have_value("66.7")
    for _ in range(5):
        page.go_back()
    expect(page.locator("[name=low]")).to_have_value("")
    expect(count).to_have_text("1–10 of 30 samples")
    page.go_back()
    expect(page.locator("[name=run]")).to_have_value("")
    expect(count).to_have_text("1–10 of 60 samples")


@wide_only
def test_the_focus_follows_a_sample_and_a_reload_keeps_the_place(visit):
    page = visit("task=codeladder_callers&length=8k")
    focused = page.locator(":focus")
    page.locator("#next").focus()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(focused).to_have_text(f"callers-8k-001, {LONG_NAME}")
    page.locator(".switcher a", has_text="64k").press("Enter")
    expect(focused).to_have_text(f"callers-64k-001, {LONG_NAME}")
    page.locator("#next").press("Enter")
    expect(page.locator("#count")).to_have_text("11–12 of 12 samples")
    expect(focused).to_have_id("next")
    page.locator("#codeladder-failures").scroll_into_view_if_needed()
    page.wait_for_function("() => history.state?.scrollY === scrollY")
    page.reload()
    expect(page.locator("#sample h3")).to_be_attached()
    expect(page.locator("#codeladder-failures")).to_be_in_viewport()
