"""`export`: a study as the files that a paper needs, or a run's weights."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pipeline.config.loading import load_params
from pipeline.errors import UserError, unknown
from pipeline.planning.plan import plan_runs, timed_runs
from pipeline.report.claims import sentence
from pipeline.report.csv_files import table_csv
from pipeline.report.figures.cases import case_figure
from pipeline.report.figures.drawing import save_for_print
from pipeline.report.figures.files import assign_styles, study_drawings
from pipeline.report.latex import escaped, figure_latex, table_latex
from pipeline.report.tables import study_tables
from pipeline.results.papers import by_paper
from pipeline.results.questions import TestSet, prepared_test_sets
from pipeline.results.study import StudyResults, load_studies, size_of
from pipeline.store.files import atomic, write_text
from pipeline.tools.finding import find_run

MOST_QUESTIONS = 12


def _load(root: Path, profile: str | None, name: str) -> list[StudyResults]:
    """The study with the others of its paper, since their claims are corrected together."""
    planned = plan_runs(root, profile)
    if name not in [plan.name for plan in planned.studies]:
        planned = plan_runs(root, profile, only=[name])
    paper = planned.params.studies[name].paper
    plans = [plan for plan in planned.studies if plan.paper == paper]
    for plan in plans:
        plan.timed_runs = timed_runs(plan.whole()) if plan.timed else []
    return load_studies(planned.project, plans)


def _test_set(study: StudyResults, dataset: str | None, numbers: Sequence[int]) -> TestSet:
    tests = {test.table.dataset: test for test in prepared_test_sets(study)}
    if not tests:
        raise UserError("The study's images are not here; `medvqa-repro examples` fetches them.")
    if dataset not in (None, *tests):
        raise UserError(unknown("dataset", dataset, tests))
    test = tests[dataset or next(iter(tests))]
    if len(numbers) > MOST_QUESTIONS:
        raise UserError(f"One figure shows at most {MOST_QUESTIONS} questions.")
    if max(numbers) > (count := len(test.questions())):
        raise UserError(f"{test.table.dataset} has only {count:,} test questions.")
    return test


def export_study(
    root: Path,
    profile: str | None,
    name: str,
    folder: Path,
    questions: Sequence[int] = (),
    dataset: str | None = None,
) -> list[Path]:
    """Return the files that were written. `questions` are numbers in the test set, from 1."""
    params = load_params(root / "params.yaml")
    if name not in params.studies:
        hint = "For a run's weights, --output must end in .safetensors"
        raise UserError(f"{unknown('study', name, params.studies)} ({hint}.)")
    if folder.resolve().is_relative_to((root / "reports").resolve()):
        raise UserError("Export to a folder outside reports/, which git takes.")
    studies = _load(root, profile, name)
    study, (paper,) = next(x for x in studies if x.name == name), by_paper(studies)
    if study.scores.empty:
        raise UserError(f"{name} has no results in the {study.project.profile} profile yet.")
    drawings = study_drawings(study, assign_styles(studies)[name])
    if questions:
        drawings["questions"] = partial(
            case_figure, _test_set(study, dataset, questions), questions
        )
    texts, figures, written, size = {}, [], [], size_of([study])
    for table in study_tables(study, paper.effects, params.studies[name].latex_columns):
        texts[f"{table.name}.tex"] = table_latex(table, one_float=True)
        texts[f"{table.name}.csv"] = table_csv(table)
    for kind, draw in drawings.items():
        if drawing := save_for_print(draw, path := folder / f"{name}_{kind}.pdf", size):
            figures.append(figure_latex(path.stem, drawing.title, drawing.caption, size))
            written.append(path)
    claims = [escaped(sentence(claim)) + "\n" for claim in paper.claims(ran=True, study=name)]
    texts |= {f"{name}.figures.tex": "\n".join(figures), f"{name}.claims.tex": "\n".join(claims)}
    for file, text in texts.items():
        if text:
            write_text(folder / file, text)
            written.append(folder / file)
    return sorted(written)


def export_weights(root: Path, profile: str | None, name: str, target: Path) -> None:
    """A run whose weights were not kept is trained for them."""
    from pipeline.tools.predictor import weights_files

    named = find_run(root, profile, name)
    if named.run.kind == "ensemble":
        rows = ", ".join(dict.fromkeys(member.row for member in named.run.members))
        raise UserError(f"An ensemble has no weights of its own. Export its members: {rows}.")
    (source,) = weights_files(named, train=True)
    with atomic(target) as scratch:
        shutil.copyfile(source, scratch)
