"""What `score` and `compare` show to a person."""

from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.scoring.free_text import read_credit
from pipeline.scoring.intervals import LEAST_P
from pipeline.scoring.scores import ACCURACIES
from pipeline.tools.scoring import Paired

SHOWN = 10


def _figure(scores: dict[str, Any], name: str) -> str:
    limits = scores["intervals"].get(name)
    interval = f"[{limits[0]:.1f}, {limits[1]:.1f}]" if limits else ""
    return f"{scores[name]:6.2f}  {interval:<14}"


def _questions(scores: dict[str, Any], name: str) -> int:
    if name == "yes_no_balanced":
        return scores["questions_yes"] + scores["questions_no"]
    kind = "open" if name.endswith("_open") else name.removeprefix("accuracy_")
    return scores.get(f"questions_{kind}", scores["questions"])


def _one_line(text: str, longest: int) -> str:
    return " ".join(text.split())[:longest]


def score_lines(scores: dict[str, Any]) -> list[str]:
    """Each score with its interval, and the number of questions behind it."""
    names = [name for name, value in scores.items() if isinstance(value, float)]
    lines = [f"{x:<25}{_figure(scores, x)}  of {_questions(scores, x):,} questions" for x in names]
    lines.append(f"{'unanswered':<25}{scores['unanswered']:6,}")
    if "by" in scores:
        lines.append(f"\n{'':<25}{'accuracy':<24}accuracy_read")
    for value, part in scores.get("by", {}).items():
        figures = "  ".join(_figure(part, name) for name in ACCURACIES)
        lines.append(f"{_one_line(value, 60):<24} {figures}  of {part['questions']:,} questions")
    lines.append(f"Brackets are 95% intervals over the test set's {scores['clustered_by']}s.")
    if "note" in scores:
        lines.append(scores["note"])
    return lines


def comparison_lines(comparison: dict[str, Any]) -> list[str]:
    rows, p_value = comparison["disagreements"], comparison["p_value"]
    wins = sum(row["better"] == "a" for row in rows)
    p_text = f"p = {p_value:.3g}" if p_value > LEAST_P else f"p < {LEAST_P:g}"
    lines = [
        "{metric}: A {a:.2f}, B {b:.2f}, on {questions:,} questions".format(**comparison),
        "A minus B: {difference:+.2f}, 95% interval [{low:+.2f}, {high:+.2f}], {p_text}, "
        "clustered by {clustered_by} ({clusters:,})".format(p_text=p_text, **comparison),
        comparison["note"],
        f"They disagree on {len(rows):,} questions: A is better on {wins:,}, "
        f"and B on {len(rows) - wins:,}.",
    ]
    for row in rows[:SHOWN]:
        question = _one_line(f"{row['image']} {row['question']}", 100)
        lines.append(
            f"  {question}  true: {row['answer'][:40]}  A: {row['a'][:40]}  B: {row['b'][:40]}"
        )
    if len(rows) > SHOWN:
        lines.append("  --output FILE.csv lists them all.")
    return lines


def draw_risk(paired: Paired, path: Path) -> None:
    from pipeline.report.figures.drawing import save_figure
    from pipeline.report.figures.reliability import risk_drawing
    from pipeline.results.questions import risk_curve

    if paired.predicted.probabilities is None:
        raise UserError("The figure needs a `probability` for each prediction.")
    if path.suffix.lower() != ".png":
        raise UserError(f"The figure must be a .png file, and {path} is not.")
    curve = risk_curve(paired.predicted.probabilities, read_credit(paired.truth, paired.predicted))
    name = Path(paired.answers.file.label).name
    save_figure(lambda: risk_drawing(curve.assign(name=name, panel="")), path)
