"""The report's figures."""

import io

import matplotlib
import pytest
from matplotlib.text import Text
from PIL import Image

from lm_eval_longcode.report.figures import style
from lm_eval_longcode.report.figures.pictures import draw_figures
from lm_eval_longcode.report.loading import load_sections
from tests.support.runs import make_record, scripted_records, write_model_run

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
            f"{name}-{key}": figure
            for name, section in sections.items()
            for key, figure in draw_figures(section, styles, style.Widths()).items()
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
