"""The report's figures."""

import io
from dataclasses import replace

import matplotlib
import pytest
from matplotlib.text import Text
from PIL import Image

from lm_eval_longcode.report.figures import style
from lm_eval_longcode.report.figures.pictures import drawings_of
from lm_eval_longcode.report.loading import load_sections
from tests.support.runs import make_record, probe_records, scripted_records, write_model_run

NAMES = [
    "meta-llama/Llama-4-Maverick-17B-128E-Instruct-FP8",
    "Qwen/Qwen3-Coder-480B-A35B-Instruct",
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    "/mnt/checkpoints/WMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWMWM_global_step_120000/hf",
    "_[é模型] 50% \\input{x} $^$ #1 & ~<b>--",
]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_figures_show_the_scores_and_keep_each_run_recognisable(tmp_path):
    def falling(top, count):
        return scripted_records(["find"], count, lambda number, step: top - 2 * step + number % 2 * 2)

    agent = [make_record("upstream_1hop", number, reply='<answer>["load"]</answer>') for number in range(6)]
    one_long_sample = [record for record in falling(12, 6) if record.length != "128k" or record.id.endswith("000")]
    runs = [falling(18, 6), falling(16, 6) + agent, falling(14, 6), one_long_sample + agent]
    folders = [write_model_run(tmp_path / str(number), NAMES[number], records) for number, records in enumerate(runs)]
    sections = {section.name: section for section in load_sections(folders)}
    styles = style.assign_styles(list(sections.values()))
    with matplotlib.rc_context(style.RC_PARAMS):
        figures = {
            f"{name}-{drawing.name}": drawing.figure
            for name, section in sections.items()
            for drawing in drawings_of(section, styles, style.Widths())
        }
        files = style.render(figures["codeladder-average"])
        for name, figure in figures.items():
            figure.draw_without_rendering()
            labels = {text: text.get_text().replace("\n", "") for text in figure.findobj(Text) if text.get_visible()}
            for model in NAMES[1], NAMES[3]:
                shown = [text.get_window_extent() for text, label in labels.items() if label == model]
                assert shown and all(figure.bbox.contains(*corner) for box in shown for corner in box.corners()), name

    lines = {line.get_label(): line for line in figures["codeladder-average"].axes[0].lines}
    assert list(lines[NAMES[0]].get_ydata()) == pytest.approx([95, 85, 75, 65, 55])
    assert list(lines[NAMES[3]].get_ydata()) == pytest.approx([65, 55, 45, 35])
    assert (
        len({line.get_color() for line in lines.values()}) == len({line.get_marker() for line in lines.values()}) == 4
    )
    for line in figures["graphcode-strata"].axes[0].lines:
        same_run = lines[line.get_label()]
        assert (line.get_color(), line.get_marker()) == (same_run.get_color(), same_run.get_marker())
        assert list(line.get_ydata()) == pytest.approx([200 / 3])
    *panels, colour_bar = figures["codeladder-heat_map"].axes
    assert colour_bar.get_xlabel() == "F1 (%)" and colour_bar.get_xlim() == (0, 100)
    assert panels[3].images[0].get_array().round().tolist() == [[65, 55, 45, 35, None]]

    image = Image.open(io.BytesIO(files["png"])).convert("RGB")
    colours = [colour for _, colour in image.getcolors()]
    for line in lines.values():
        wanted = bytes.fromhex(line.get_color()[1:])
        assert any(max(abs(a - b) for a, b in zip(colour, wanted, strict=True)) < 12 for colour in colours)
    assert image.width == 606 and b"/Type3" not in files["pdf"] and b"/FontFile2" in files["pdf"]


def figures_of(tmp_path, *runs):
    """Return the figures of runs that are given as a model's name, its records and its options."""
    folders = [
        write_model_run(tmp_path / str(number), model, records, options=options)
        for number, (model, records, options) in enumerate(runs)
    ]
    sections = load_sections(folders)
    with matplotlib.rc_context(style.RC_PARAMS):
        drawings = drawings_of(sections[0], style.assign_styles(sections), style.Widths())
        return {drawing.name: drawing.figure for drawing in drawings}


def points(axes):
    """Return each labelled line's points."""
    lines = (line for line in axes.lines if not line.get_label().startswith("_"))
    return {line.get_label(): [(round(x, 3), round(y, 3)) for x, y in line.get_xydata()] for line in lines}


def test_codereach_shows_gain_by_distance_and_by_length_and_depth(tmp_path):
    def gain(kind, group, distance):
        return 8 if distance <= 2048 else -1

    records = probe_records(gain, groups=25, lengths=("2k", "4k", "8k"), kinds=["signature"])
    figures = figures_of(tmp_path, ("base", records, {}))
    assert next(iter(figures)) == "distance"
    (axes,) = figures["distance"].axes
    assert points(axes) == {"base": [(11, 8), (12, -1), (13, -1)]}
    assert axes.get_ylabel() == "Gain (bits)" and axes.get_ylim()[0] < -1
    assert [label.get_text() for label in axes.get_xticklabels()] == ["2k", "4k", "8k"]
    cells = figures["heat_map_signature"].axes[0].images[0].get_array().round(3).tolist()
    assert cells == [[8, -1, -1], [8, -1, -1], [8, 8, -1], [8, 8, -1], [8, 8, 8]]


def test_checkpoints_are_drawn_by_step_on_the_samples_that_all_scored(tmp_path):
    def checkpoint(step):
        records = scripted_records(["find"], 6, lambda number, length: step // 100 + 4 - length)
        if step < 600:  # Its window is extended only at the end.
            records = [r if r.length in ("8k", "16k") else replace(r, status="too_long") for r in records]
        return f"out/checkpoint-{step}", records, {}

    figures = figures_of(tmp_path, *map(checkpoint, (600, 100, 200, 300, 400, 500)))
    assert next(iter(figures)) == "checkpoints"
    assert points(figures["checkpoints"].axes[0]) == {
        "out": [(step, step / 20 + 17.5) for step in range(100, 700, 100)]
    }
    by_length = points(figures["checkpoints_by_length"].axes[0])
    assert by_length["128k"] == [(600, 30)] and by_length["8k"][0] == (100, 25)
    drawn = list(points(figures["average"].axes[0]))
    assert len(drawn) == 4 and {"out/checkpoint-100", "out/checkpoint-600"} < set(drawn)


def test_the_ways_are_drawn_against_length_and_against_the_tokens_paid_for(tmp_path):
    def way(context, right, **usage):
        return "model", scripted_records(["find"], 6, right, usage=usage), {"context": context}

    figures = figures_of(
        tmp_path,
        way("full", lambda number, step: 20 - 4 * step, prompt_tokens=50_000, cached_tokens=10_000),
        way("retrieved", lambda number, step: 10, prompt_tokens=8000, completion_tokens=100),
    )
    full, retrieved = points(figures["ways"].axes[0]).values()
    assert [score for _, score in full] == [100, 80, 60, 40, 20] and [score for _, score in retrieved] == [50] * 5
    assert list(points(figures["ways_by_tokens"].axes[0]).values()) == [[(40_000, 60)], [(8100, 50)]]
