"""The DVC stages after `plan`, in the order in which they run.

Each is a command of its own, and imports only what it needs, since every stage starts Python anew.
The first line of a docstring is that command's help.
"""

import os
import signal
import subprocess
from importlib.util import find_spec
from pathlib import Path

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
    runs_without_robustness_scores,
    weights_needed,
)
from pipeline.store.project import Project
from pipeline.workflow.jobs import finish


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
    finish(project, "prepare", make_tables(project, plan, changed_priors=False))


def cp_splits(project: Project) -> None:
    """Read or draw the splits with changed priors."""
    from pipeline.workflow.tables import make_tables

    plan = DataPlan.read(project.data_plan)
    finish(project, "cp_splits", make_tables(project, plan, changed_priors=True))


def features(project: Project) -> None:
    """Encode the images and the text, once for each encoder."""
    from pipeline.workflow.features import make_features

    finish(project, "features", make_features(project, DataPlan.read(project.data_plan)))


def pretrain(project: Project) -> None:
    """Pre-train the parts that a network needs before its own training."""
    from pipeline.workflow.features import make_pretrained

    finish(project, "pretrain", make_pretrained(project, DataPlan.read(project.data_plan)))


def _train_once(project: Project, plan: StudyPlan) -> Status:
    from pipeline.workflow.training import StudyTraining

    training = StudyTraining(project, plan, weights_needed(project, plan))
    if not (plan.execution.live and find_spec("mlflow")):
        return training.run()
    from pipeline.report.mlflow.live import LiveRuns

    with LiveRuns(project, plan) as live:
        training.watchers.append(live)
        return training.run()


def train(project: Project, study: str) -> None:
    """Train the runs of one study that have no record."""
    path = project.study_plan(study)
    planned = [plan.stem for plan in path.parent.glob("*.json")]
    if planned and study not in planned:
        raise UserError(unknown("study", study, planned))
    plan = StudyPlan.read(path)
    for ending in (signal.SIGHUP, signal.SIGTERM):  # as for Ctrl-C: save, and tell MLflow
        if signal.getsignal(ending) == signal.SIG_DFL:  # but not under nohup
            signal.signal(ending, signal.default_int_handler)
    status = _train_once(project, plan)
    if any(run.awaited and run.id not in status.problems for run in plan.runs):
        from pipeline.workflow.plan import plan_after_search

        status = _train_once(project, plan_after_search(project, plan))
    status.write(project.trained(study))


def weights(project: Project) -> None:
    """Put the weights of the rows in `keep_weights` where `dvc push` finds them."""
    from pipeline.workflow.training import share_weights

    share_weights(project, whole_plans(project))
    finish(project, "weights")


def measure(project: Project) -> None:
    """Record what figures, claims and audits need beyond the runs' records."""
    from pipeline.workflow.measuring import measure_studies

    chosen = {run.id for plan in chosen_plans(project) for run in plan.runs}
    finish(project, "measure", measure_studies(project, whole_plans(project), chosen))


def robustness(project: Project) -> None:
    """Score the chosen rows on corrupted, shuffled and blank test images."""
    status = Status()
    for plan in chosen_plans(project):
        if pending := runs_without_robustness_scores(project, plan):
            from pipeline.workflow.robustness import run_trial

            run_trial(project, plan, pending, status)
    finish(project, "robustness", status)


def report(project: Project) -> None:
    """Build the tables, figures, claims and pages from the records."""
    from pipeline.report.csv_files import FOR_DVC
    from pipeline.report.examples import write_examples
    from pipeline.report.pages import Options, remove_report, write_report
    from pipeline.results.study import by_visibility, load_studies
    from pipeline.workflow.summary import summarise

    plan = ReportPlan.read(project.report_plan)
    plans = [StudyPlan.read(project.study_plan(name)) for name in plan.all_studies]
    studies = load_studies(project, plans)
    summary = summarise(project, plans, studies)
    nothing = UserError("\n".join(["Nothing that was asked for could run.", *summary.lines[1:]]))
    if not (summary.recorded or project.contents.exists()):
        raise nothing
    options = Options(plan.description, plan.synthetic, plan.latex_columns, plan.in_focus)
    reports = by_visibility(project, studies)
    for place, shown in reports.items():
        has_examples = write_examples(place, shown, plan.code)
        write_report(place, shown, options, has_examples and place.is_ignored)
        summary.page = str(place.reports / "index.html")
    private = project.with_visibility(private=True)
    if private not in reports and private.reports != project.reports:
        write_examples(private, [], plan.code)
        remove_report(private)
    if not summary.recorded:  # only now, so that no page keeps a stale result
        raise nothing
    if project.is_ignored and "DVC_EXP_NAME" in os.environ:  # or the experiment has no metrics
        subprocess.run(["git", "add", "--force", *FOR_DVC], cwd=project.reports, check=False)
    finish(project, "report", summary)


def rebuild_report(root: Path, profile: str) -> None:
    """Build any profile's report. One that cannot be built now waits for the next `dvc repro`."""
    from pipeline.workflow.plan import write_plans

    project = Project(profile, root)
    if not any(any(project.with_visibility(x).records.glob("*.json")) for x in (False, True)):
        return
    say(f"Building the report of the {profile} profile")
    try:
        write_plans(root, profile, quiet=True)
        report(project)
    except UserError as error:
        say(f"{error}\nSo the report of the {profile} profile waits for `dvc repro`.")


def publish(project: Project) -> None:
    """Copy the report to MLflow, and sum it up.

    As the last stage, it gives the failing exit status if any run or measurement failed.
    """
    from pipeline.report.mlflow import publishing
    from pipeline.results.study import load_studies
    from pipeline.workflow.summary import Summary

    asked = [plan.name for plan in chosen_plans(project) if plan.runs]
    refusal = publishing.publish(project, load_studies(project, whole_plans(project)), asked)
    summary = Summary.read(project.status("report"))
    for line in summary.lines:
        say(line)
    if project.is_temporary:
        say("Its runs are in the project's store. After `dvc exp apply`, `dvc repro` reports them.")
    else:
        say(f"The report is {summary.page}.")
    if summary.has_faults:
        raise UserError(
            "Some of the work failed, as said above. "
            "`medvqa-repro try STUDY:ROW` shows a run's whole error."
        )
    finish(project, "publish", Status(problems={"server": "unreached"} if refusal else {}))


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
