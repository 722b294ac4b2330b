"""The DVC stages after `plan`, in the order in which they run.

Each is a command of its own, and imports only what it needs, since every stage starts Python anew.
The first line of a docstring is that command's help.
"""

from importlib.util import find_spec

from pipeline.config.plan_files import (
    DataPlan,
    ReportPlan,
    SourceStatus,
    Status,
    StudyPlan,
    chosen_plans,
    whole_plans,
)
from pipeline.console import say
from pipeline.errors import UserError, unknown
from pipeline.runs.measurements import (
    measurement_digests,
    runs_without_robustness_scores,
    weights_needed,
)
from pipeline.store.project import Project


def download(project: Project) -> None:
    """Find, fetch or generate the datasets and pretrained models, and check them."""
    from pipeline.workflow.plan import write_plans
    from pipeline.workflow.sources import obtain

    plan = DataPlan.read(project.data_plan)
    if obtain(project, plan):  # a digest has changed, and the plans hold the digests
        write_plans(project.root, project.profile, quiet=True)
    sources = SourceStatus.read(project.sources)
    ready = {name: sources.ready[name] for name in plan.sources if name in sources.folders}
    Status(ready=ready, problems=sources.problems).write(project.status("download"))
    say(f"Sources ready: {', '.join(ready) or 'none'}")


def prepare(project: Project) -> None:
    """Read each dataset into a table of samples."""
    from pipeline.workflow.tables import make_tables

    plan = DataPlan.read(project.data_plan)
    make_tables(project, plan, changed_priors=False).write(project.status("prepare"))


def cp_splits(project: Project) -> None:
    """Read or draw the splits with changed priors."""
    from pipeline.workflow.tables import make_tables

    plan = DataPlan.read(project.data_plan)
    make_tables(project, plan, changed_priors=True).write(project.status("cp_splits"))


def features(project: Project) -> None:
    """Encode the images and the text, once for each encoder."""
    from pipeline.workflow.features import make_features

    make_features(project, DataPlan.read(project.data_plan)).write(project.status("features"))


def pretrain(project: Project) -> None:
    """Pre-train the parts that a network needs before its own training."""
    from pipeline.workflow.features import make_pretrained

    make_pretrained(project, DataPlan.read(project.data_plan)).write(project.status("pretrain"))


def train(project: Project, study: str) -> None:
    """Train the runs of one study that have no record."""
    from pipeline.workflow.training import StudyTraining

    path = project.study_plan(study)
    planned = [plan.stem for plan in path.parent.glob("*.json")]
    if planned and study not in planned:
        raise UserError(unknown("study", study, planned))
    plan = StudyPlan.read(path)
    training = StudyTraining(project, plan, weights_needed(project, plan))
    if plan.execution.live and find_spec("mlflow"):
        from pipeline.report.mlflow.live import LiveRuns

        with LiveRuns(project, plan) as live:
            training.watchers.append(live)
            status = training.run()
    else:
        status = training.run()
    status.write(project.trained(study))


def weights(project: Project) -> None:
    """Put the weights of the rows in `keep_weights` where `dvc push` finds them."""
    from pipeline.workflow.training import share_weights

    share_weights(project, whole_plans(project)).write(project.status("weights"))


def measure(project: Project) -> None:
    """Record what figures, claims and audits need beyond the runs' records."""
    from pipeline.workflow.measuring import measure_studies

    chosen = {run.id for plan in chosen_plans(project) for run in plan.runs}
    status = measure_studies(project, whole_plans(project), chosen)
    status.ready = measurement_digests(project, "measure")
    status.write(project.status("measure"))


def robustness(project: Project) -> None:
    """Score the chosen rows on corrupted, shuffled and blank test images."""
    status, plans = Status(), chosen_plans(project)
    if pending := {
        run.id: run for plan in plans for run in runs_without_robustness_scores(project, plan)
    }:
        from pipeline.workflow.robustness import run_trial

        # Every study's plan has the same corruptions and execution settings.
        run_trial(project, plans[0], list(pending.values()), status)
    status.ready = measurement_digests(project, "robustness")
    status.write(project.status("robustness"))


def report(project: Project) -> None:
    """Build the tables, figures, claims and pages from the records."""
    from pipeline.report.examples import write_examples
    from pipeline.report.pages import Options, remove_report, write_report
    from pipeline.results.study import by_visibility, load_studies
    from pipeline.workflow.summary import summarise

    plan = ReportPlan.read(project.report_plan)
    plans = [StudyPlan.read(project.study_plan(name)) for name in plan.all_studies]
    studies = load_studies(project, plans)
    summary = summarise(project, plans, studies)
    if not summary.recorded:
        raise UserError("\n".join(["Nothing that was asked for could run.", *summary.lines[1:]]))
    chosen = [(x.name, run.row, run.dataset) for x in plans for run in x.runs if plan.narrowed]
    options = Options(plan.description, plan.synthetic, plan.latex_columns, chosen)
    reports = by_visibility(project, studies)
    for place, shown in reports.items():
        has_examples = write_examples(place, shown, plan.code)
        write_report(place, shown, options, has_examples and place.is_ignored)
        summary.page = str(place.reports / "index.html")
    private = project.with_visibility(private=True)
    if private not in reports and private.reports != project.reports:
        write_examples(private, [], plan.code)
        remove_report(private)
    summary.write(project.status("report"))


def publish(project: Project) -> None:
    """Copy the report to MLflow, and sum it up.

    As the last stage, it gives the failing exit status if any run or measurement failed.
    """
    from pipeline.report.mlflow import publishing
    from pipeline.results.study import load_studies
    from pipeline.workflow.summary import Summary

    publishing.publish(project, load_studies(project, whole_plans(project)))
    summary = Summary.read(project.status("report"))
    for line in summary.lines:
        say(line)
    say(f"The report is {summary.page}. `medvqa-repro ui` opens MLflow.")
    if summary.failed:
        raise UserError(
            "Some of the work failed, as said above. "
            "`medvqa-repro try STUDY:ROW` shows a run's whole error."
        )
    Status(ready={"database": str(project.database)}).write(project.published)


STAGES = (
    download,
    prepare,
    cp_splits,
    features,
    pretrain,
    weights,
    measure,
    robustness,
    report,
    publish,
)
"""Those that take no argument but the project."""
