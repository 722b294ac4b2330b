"""Which of a study's claims and robustness rows can be measured."""

from collections.abc import Collection

from pipeline.config.params import Row, Study
from pipeline.config.review import Claim
from pipeline.config.settings import Settings
from pipeline.errors import unknown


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


def corruptible(study: Study, rows: dict[str, Settings]) -> tuple[list[str], list[str]]:
    """The robustness rows that read pictures, and a warning for each other one."""
    kept, warnings = [], []
    for name in study.robustness.rows:
        if name not in rows:
            warnings.append(f"robustness leaves out the {unknown('row', name, rows)}")
        elif rows[name].ensemble:
            warnings.append(f"robustness leaves out '{name}', an ensemble; name its members.")
        elif not rows[name].trained or rows[name].features.regions:
            warnings.append(f"robustness leaves out '{name}', since it reads no pictures.")
        else:
            kept.append(name)
    return kept, warnings
