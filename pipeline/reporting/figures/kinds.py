"""Which figures a study and a paper have. Importing this loads seaborn."""

from collections.abc import Callable
from functools import partial

from pipeline.reporting.claims.ledger import Ledger
from pipeline.reporting.figures import (
    calibration,
    curves,
    distributions,
    paper_plots,
    robustness_plots,
)
from pipeline.reporting.figures.drawing import Drawing
from pipeline.reporting.figures.sweep_plot import sweep
from pipeline.reporting.studies import Study

Drawers = dict[str, Callable[[], Drawing | None]]
"""By the name of the figure's file. Each gives None if it has nothing to show."""
_ASKED_FOR = {
    "robustness": robustness_plots.by_severity,
    "corruptions": robustness_plots.by_corruption,
    "answer_shares": distributions.answer_shares,
    "rare_answers": distributions.rare_answers,
    "predicted_answers": distributions.predicted_answers,
    "failures": distributions.failures,
    "calibration": calibration.risk,
    "selection": curves.selection,
    "collapse": curves.collapse,
    "gms": curves.gms,
    "dlr": distributions.dlr,
}


def of_study(study: Study) -> Drawers:
    """Those that it asks for, then the sweep's plot or else the training curves."""
    kinds = _ASKED_FOR | (
        {"sweep": sweep} if study.plan.points else {"curves": curves.training_curves}
    )
    return {f"{study.plan.name}_{kind}": partial(draw, study) for kind, draw in kinds.items()}


def of_paper(ledger: Ledger) -> Drawers:
    """No study's name has a dot, so these cannot take the place of its figures."""
    return {
        f"{ledger.key}.numbers": partial(paper_plots.agreement, ledger),
        f"{ledger.key}.effects": partial(paper_plots.forest, ledger),
    }
