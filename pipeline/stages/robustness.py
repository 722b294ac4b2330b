"""robustness: the chosen runs on corrupted, shuffled and blank test images."""

from pipeline.config.plan_files import Status, chosen_plans
from pipeline.measurement.needs import measurement_digests, uncorrupted_runs
from pipeline.project import Project


def run(project: Project) -> None:
    """Problems are keyed by run. Every study's plan has the same corruptions and execution."""
    status, plans = Status(), chosen_plans(project)
    if pending := {x.id: x for plan in plans for x in uncorrupted_runs(project, plan)}:
        from pipeline.measurement.robustness.running import run_trial

        run_trial(project, plans[0], list(pending.values()), status)
    status.ready = measurement_digests(project, "robustness")
    status.write(project.status("robustness"))
