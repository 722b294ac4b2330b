"""What `score` and `compare` show to a person."""

from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.evaluation.free_text import read_credit
from pipeline.tools.scoring import Paired

SHOWN = 10


def _figure(scores: dict[str, Any], name: str) -> str:
    interval = scores["intervals"].get(name)
    return f"{scores[name]:6.2f}  " + (
        f"[{interval[0]:.1f}, {interval[1]:.1f}]" if interval else ""
    ).ljust(14)


def _questions(scores: dict[str, Any], name: str) -> int:
    if name == "yes_no_balanced":
        return scores["questions_yes"] + scores["questions_no"]
    kind = "open" if name.endswith("_open") else name.removeprefix("accuracy_")
    return scores.get(f"questions_{kind}", scores["questions"])


def score_lines(scores: dict[str, Any]) -> list[str]:
    """Each score with its interval, and the number of questions behind it."""
    names = [name for name, value in scores.items() if isinstance(value, float)]
    lines = [f"{x:<25}{_figure(scores, x)}  of {_questions(scores, x):,} questions" for x in names]
    lines.append(f"{'unanswered':<25}{scores['unanswered']:6,}")
    if "by" in scores:
        lines.append(f"\n{'':<25}{'accuracy':<24}accuracy_read")
    for value, part in scores.get("by", {}).items():
        figures = "  ".join(_figure(part, name) for name in ("accuracy", "accuracy_read"))
        lines.append(f"{value:<25}{figures}  of {part['questions']:,} questions")
    return [*lines, f"Brackets are 95% intervals over the test set's {scores['clustered_by']}s."]


def comparison_lines(found: dict[str, Any]) -> list[str]:
    rows = found["disagreements"]
    wins = sum(row["better"] == "a" for row in rows)
    lines = [
        f"{found['metric']}: A {found['a']:.2f}, B {found['b']:.2f}, on {found['questions']:,} questions",
        f"A minus B: {found['difference']:+.2f}, 95% interval [{found['low']:+.2f}, {found['high']:+.2f}], "
        f"p = {found['p_value']:.3g}, clustered by {found['clustered_by']} ({found['clusters']:,})",
        found["note"],
        f"They disagree on {len(rows):,} questions: A is better on {wins:,}, and B on {len(rows) - wins:,}.",
    ]
    for row in rows[:SHOWN]:
        question = " ".join(f"{row['image']} {row['question'][:80]}".split())
        lines.append(
            f"  {question}  true: {row['answer'][:40]}  A: {row['a'][:40]}  B: {row['b'][:40]}"
        )
    if len(rows) > SHOWN:
        lines.append("  --output FILE.csv lists them all.")
    return lines


def draw_risk(paired: Paired, name: str, path: Path) -> None:
    from pipeline.reporting.figures.calibration import risk_drawing, risk_frame
    from pipeline.reporting.figures.drawing import save_figure

    if paired.predicted.probabilities is None:
        raise UserError("The figure needs a `probability` for each prediction.")
    curve = risk_frame(paired.predicted.probabilities, read_credit(paired.truth, paired.predicted))
    save_figure(lambda: risk_drawing(curve.assign(name=name, panel="")), path)
