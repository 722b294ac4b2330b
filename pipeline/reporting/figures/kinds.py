"""The figures of a study that show no dataset image."""

from pathlib import Path

from pipeline.reporting.figures import curves, distributions, robustness_plots
from pipeline.reporting.figures.drawing import Picture, write_figure
from pipeline.reporting.figures.sweep_plot import sweep
from pipeline.reporting.results import StudyResults

_ASKED_FOR = {
    "robustness": robustness_plots.by_severity,
    "corruptions": robustness_plots.by_corruption,
    "answer_shares": distributions.answer_shares,
    "rare_answers": distributions.rare_answers,
    "predicted_answers": distributions.predicted_answers,
    "failures": distributions.failures,
    "selection": curves.selection,
    "collapse": curves.collapse,
    "gms": curves.gms,
    "dlr": distributions.dlr,
}


def write_figures(results: StudyResults, folder: Path) -> list[Picture]:
    """Those that the study asks for, then the sweep's plot or else the training curves."""
    kinds = _ASKED_FOR | (
        {"sweep": sweep} if results.plan.points else {"curves": curves.training_curves}
    )
    pictures = (
        write_figure(draw, results, folder / f"{results.plan.name}_{kind}.png")
        for kind, draw in kinds.items()
    )
    return [picture for picture in pictures if picture]
