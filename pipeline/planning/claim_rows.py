"""Which of a study's claims and robustness rows can be measured."""

from collections.abc import Collection

from pipeline.config.params import Params
from pipeline.config.plan_files import Run, StudyPlan
from pipeline.config.review import Claim
from pipeline.config.settings import Settings
from pipeline.config.studies import Row, Study
from pipeline.errors import unknown
from pipeline.planning.identity import with_seed
from pipeline.planning.sweeps import sweep_rows


def testable(study: Study, rows: Collection[str]) -> tuple[dict[str, Claim], list[str]]:
    """The claims whose rows exist, and a warning for each other one.

    As with figures, removing a row never stops the tables.
    """
    claims, warnings = {}, []
    for text, claim in study.claims.items():
        if lacking := [name for name in (claim.row, claim.against) if name not in rows]:
            warnings.append(f"claims leaves out '{text}': {unknown('row', lacking[0], rows)}")
        else:
            datasets = claim.datasets or study.claim_datasets
            claims[text] = claim.model_copy(update={"datasets": datasets})
    return claims, warnings


def row_datasets(
    study: Study, name: str, row: Row, claims: Collection[Claim], control: bool
) -> list[str]:
    """The row's own, and its claims' further ones. A control, which is free, gets all of those."""
    asked = [x for x in claims if control or name in (x.row, x.against)]
    further = (x for claim in asked for x in claim.datasets if x not in study.datasets)
    return list(dict.fromkeys([*(row.datasets or study.datasets), *further]))


def _open_runs(plan: StudyPlan, study: Study) -> list[Run]:
    """The first runs of the rows that may get further seeds: those that do not set their own."""
    if study.seeds:
        return []
    rows = [name for name, row in sweep_rows(study)[0].items() if not row.seeds]
    return [run for run in plan.first_runs(rows) if run.settings.seeded and run.fold is None]


def add_claim_seeds(plans: list[StudyPlan], params: Params) -> None:
    """Add the further seeds to each row behind a claim, and to its twins in other studies."""
    profile = params.profiles[params.profile]
    if not profile.claim_seeds:
        return
    open_runs = {plan.name: _open_runs(plan, params.studies[plan.name]) for plan in plans}
    further: dict[str, set[int]] = {}
    for plan in plans:
        seeds = set(params.studies[plan.name].claim_seeds or profile.claim_seeds)
        for run in filter(plan.claims_on, open_runs[plan.name]):
            further.setdefault(run.id, set()).update(seeds - set(profile.seeds))
    for plan in plans:
        opened, runs = {(run.row, run.id) for run in open_runs[plan.name]}, []
        for run in plan.runs:
            runs.append(run)
            if (run.row, run.id) in opened:
                runs += [with_seed(run, seed) for seed in sorted(further.get(run.id, ()))]
        plan.runs = runs


def corruptible(
    study: Study, rows: dict[str, Settings], absent: Collection[str]
) -> tuple[list[str], list[str]]:
    """The robustness rows that read pictures, and a warning for each other one."""
    kept, warnings = [], []
    for name in study.robustness.rows:
        if name in absent:
            continue
        if name not in rows:
            warnings.append(f"robustness leaves out the {unknown('row', name, rows)}")
        elif rows[name].ensemble:
            warnings.append(f"robustness leaves out '{name}', an ensemble; name its members.")
        elif not rows[name].trained or rows[name].features.regions:
            warnings.append(f"robustness leaves out '{name}', since it reads no pictures.")
        else:
            kept.append(name)
    return kept, warnings
