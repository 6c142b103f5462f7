"""How long a report takes to write and to open: `python -m benchmarks.report RUN...`. It needs Chromium.

It uses only the `longcode` command and the page's ids, so it can time an older checkout too.
"""

from __future__ import annotations

import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

_OPENINGS = 7
_LONGCODE = "import sys; from lm_eval_longcode.cli import main; sys.exit(main())"


def write(runs: list[str], out: Path) -> None:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _LONGCODE, "report", *runs, "--out", out], check=True, stdout=subprocess.PIPE)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"write: {time.perf_counter() - start:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU")
    print(f"memory: {used.ru_maxrss / 1e3:.0f} MB; index.html: {(out / 'index.html').stat().st_size / 1e6:.1f} MB")


def open_page(path: Path) -> None:
    """Time the page until its first sample is drawn."""
    waits, work = [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(_OPENINGS):
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector("#sample h3", state="attached")
            waits.append(time.perf_counter() - start)
            metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
            work.append(metrics["TaskDuration"])
            height = page.evaluate("document.documentElement.scrollHeight")
            page.close()
    print(f"open: {statistics.median(waits):.2f} s, {statistics.median(work):.2f} s of the main thread's CPU")
    print(f"height: {height} pixels")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(sys.argv[1:], Path(folder))
        open_page(Path(folder, "index.html"))
