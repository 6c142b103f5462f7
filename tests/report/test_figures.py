"""The report's figures."""

import io
from dataclasses import replace

import matplotlib.style
import pytest
from matplotlib.image import imread
from matplotlib.text import Text

from lm_eval_longcode.report import figures
from tests.report.reading import NAMES
from tests.support.runs import probe_records, scripted_records, within_window


def charts(analysis):
    return {chart.name: chart for chart in figures.charts_of(analysis)}


def means(chart):
    """Return the lines of a chart's last panel."""
    *_, lines = chart.panels.values()
    return {label: {x: round(chart.unit.scale * y.mean, 3) for x, y in line.items()} for label, line in lines.items()}


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_figure_shows_the_scores_and_keeps_each_run_recognisable(analysed):
    def falling(top):
        return scripted_records(["find", "flow"], 6, lambda number, step: top - 2 * step + number % 2 * 2)

    runs = [falling(18), falling(16), within_window(falling(14), "64k"), falling(12)]
    analysis = analysed(*zip([*NAMES[:3], NAMES[4]], runs, strict=True))
    styles, found = figures.assign_styles([analysis]), charts(analysis)
    for name, width in (("length", 6.3), ("length", 3.5), ("average", 3.03)):
        with matplotlib.style.context(figures._RC_PARAMS):
            figure = figures.draw(found[name], styles, width)
            figure.draw_without_rendering()
            texts = [text for text in figure.legends[0].findobj(Text) if text.get_text()]
            assert len(texts) == 4 and figure.legends[0].get_window_extent().y1 < figure.axes[-1].get_tightbbox().y0
            assert all(figure.bbox.contains(*corner) for text in texts for corner in text.get_window_extent().corners())
    lines = {line.get_label(): line for line in figure.axes[0].lines if line.get_label() in NAMES}
    assert list(lines[NAMES[0]].get_ydata()) == pytest.approx([95, 85, 75, 65, 55])
    assert list(lines[NAMES[2]].get_ydata()) == pytest.approx([75, 65, 55, 45])
    assert (
        len({line.get_color() for line in lines.values()}) == len({line.get_marker() for line in lines.values()}) == 4
    )
    files = figures.picture(found["average"], styles, 3.03, ["png", "pdf"])
    assert imread(io.BytesIO(files["png"])).shape[1] == 606
    assert b"/Type3" not in files["pdf"] and b"/FontFile2" in files["pdf"]


def test_what_has_too_few_samples_is_not_drawn_and_says_so(analysed):
    records = scripted_records(["cu_p"], 6, lambda n, step: 9) + scripted_records(["cu_dfa"], 1, lambda n, step: 9)
    found = charts(analysed(("m", records)))
    assert (
        list(found["length"].panels) == list(found["recall"].panels) == ["CU_P"] and "CU_DFA" in found["length"].caption
    )
    assert found["average"].steps == ["CU_P", "CU_DFA", "average"]  # It has no curve, and so leads with its tasks.
    assert not any(chart.panels for chart in charts(analysed(("m", records[:3]))).values())


def test_a_curve_keeps_to_the_questions_of_all_its_lengths_and_to_the_best_models(analysed):
    records = scripted_records(["callees"], 18, lambda number, step: 8 if number < 6 else 17)
    records = [r for r in records if r.length != "128k" or int(r.id[-3:]) < 6]
    assert set(means(charts(analysed(("m", records)))["average"])["m"].values()) == {40}
    runs = [(f"m{top}", scripted_records(["find"], 5, lambda n, step, top=top: top)) for top in range(8)]
    assert list(means(charts(analysed(*runs))["average"])) == [f"m{top}" for top in range(7, 1, -1)]


def test_codereach_shows_gain_by_length_and_by_distance(analysed):
    records = probe_records(lambda kind, n, far: 8 if far <= 2048 else -1, groups=25, lengths=("2k", "4k", "8k"))
    found = charts(analysed(("base", records)))
    assert next(iter(found)) == "average" and means(found["average"])["base"] == {"2k": 8, "4k": 4.4, "8k": 0.8}
    assert means(found["distance"])["base"] == {"2k": 8, "4k": -1, "8k": -1}


def test_checkpoints_are_drawn_by_step_on_the_samples_that_all_scored(analysed):
    def checkpoint(step):
        records = scripted_records(["find"], 6, lambda number, length: step // 1000 + 4 - length)
        if step < 3000:  # Its window is extended only at the end.
            records = [r if r.length in ("8k", "16k") else replace(r, status="too_long") for r in records]
        return f"out/checkpoint-{step}", records

    analysis = analysed(*map(checkpoint, (3000, 1000, 2000)))
    found = charts(analysis)
    assert next(iter(found)) == "average" and means(found["checkpoints"]) == {
        "out": {1000: 22.5, 2000: 27.5, 3000: 32.5}
    }
    figure = figures.draw(found["checkpoints"], figures.assign_styles([analysis]), 3)
    assert figure.axes[0].xaxis.get_major_formatter()(2000) == "2,000"
