"""Chosen test questions with each row's answer and box. It shows dataset images."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pipeline.report.figures.drawing import COLUMN_INCHES, Drawing, palette, short
from pipeline.report.figures.files import assign_styles
from pipeline.results.questions import TestSet

MOST_ROWS, LETTERS, PIXELS = 5, 34, 600


def _box(axes: Axes, corners: Sequence[float], size: tuple[int, int], **style: str) -> None:
    x1, y1, x2, y2 = (value * side for value, side in zip(corners, size * 2, strict=True))
    axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, **style))  # type: ignore[arg-type]


def case_figure(test: TestSet, numbers: Sequence[int]) -> Drawing:
    study, questions, rows = test.study, test.questions(), test.shown_rows[:MOST_ROWS]
    colours = palette(study, assign_styles([study])[study.name], rows)
    predictions = {study.row_name(row): test.predictions(row) for row in rows}
    figure = Figure((COLUMN_INCHES, 1.35 * len(numbers)), layout="constrained")
    grid = figure.subplots(len(numbers), 2, squeeze=False, width_ratios=(2, 3))
    for (left, right), number in zip(grid, numbers, strict=True):
        asked = questions.iloc[number - 1]
        picture = test.open_image(asked["image"]).convert("RGB")
        picture.thumbnail((PIXELS, PIXELS))
        left.imshow(picture, interpolation="none")
        if "box" in asked:
            _box(left, asked["box"], picture.size, color="white", linestyle="--")
        lines = [(x, "black") for x in textwrap.wrap(asked["question"], LETTERS, max_lines=3)]
        lines.append((short(f"Truth: {asked['answer']}", LETTERS), "black"))
        for name, frame in predictions.items():
            said = frame.iloc[number - 1]
            text = f"{'✓' if said['correct'] else '✗'} {short(name, 16)}: {said['answer']}"
            lines.append((short(text, LETTERS), colours[name]))
            if "box" in said:
                _box(left, said["box"], picture.size, color=colours[name])
        for place, (text, colour) in enumerate(lines):
            right.text(0, 1 - place / 9, text, color=colour, va="top", in_layout=False)
        left.set_axis_off()
        right.set_axis_off()
    caption = "Each answer is from its row's first seed, at the held-out epoch."
    caption += " The dashed box is the true one." * ("box" in questions)
    return Drawing(figure, f"Test questions of {study.data_title(test.table.dataset)}", caption)
