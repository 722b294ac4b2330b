"""How the runs behind a claim differ from the paper's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipeline.config.base import flat
from pipeline.config.review import Claim
from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.published import PublishedTable, papers
from pipeline.reporting.results import Entry, StudyResults

_HEADLINE = ("width", "train.epochs", "features.encoder")


@dataclass(frozen=True)
class Difference:
    what: str
    paper: str
    here: str


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " × ".join(map(str, value))
    return "none" if value is None else str(value)


def differences(
    results: StudyResults, table: PublishedTable, claim: Claim, dataset: str, entries: list[Entry]
) -> Iterator[Difference]:
    """`entries` are the finished seeds of both rows. None at all means the paper's conditions."""
    paper, own = papers()[table.paper], [x for x in entries if x.run.row == claim.row]
    settings = own[0].run.settings
    if own[0].run.synthetic or dataset not in table.datasets:
        data = "synthetic data" if own[0].run.synthetic else results.title(dataset)
        for name in table.datasets:
            yield Difference("Data", DATASETS[name].title, data)
    features = "detector regions" if settings.features.regions else settings.features.name
    for what, stated, used in (
        ("Image features", paper.features, features),
        ("Width", paper.width, settings.width),
        ("Epochs", paper.epochs, settings.train.epochs),
        ("Seeds", paper.seeds, min(len(own), paper.seeds or 0)),
    ):
        if stated and stated != used:
            yield Difference(what, str(stated), str(used))
    timing = results.timings.get(dataset) if claim.metric == "step_ms" else None
    if timing and paper.device and paper.device not in timing.hardware["device"]:
        yield Difference("Timed on", paper.device, timing.hardware["device"])
    named = {*_HEADLINE, *(condition.setting for condition in paper.conditions)}
    for run in (entry.run for entry in entries):
        values = flat(run.settings.model_dump(mode="json"))
        for x in (x for x in paper.conditions if not x.when or values[x.when]):
            if not x.setting:
                yield Difference(x.what, x.paper, x.here)
            elif values[x.setting] != x.value:
                yield Difference(x.what, _shown(x.value), _shown(values[x.setting]))
        for key, value in results.plan.scaled.get(run.id, {}).items():
            if key not in named:
                yield Difference(key, _shown(value), _shown(values[key]))


def merged_differences(found: Iterable[Difference]) -> list[Difference]:
    """One for each subject, with all the values that occur."""
    groups: dict[str, list[Difference]] = {}
    for difference in found:
        groups.setdefault(difference.what, []).append(difference)
    return [
        Difference(
            what,
            ", ".join(dict.fromkeys(x.paper for x in group)),
            ", ".join(dict.fromkeys(x.here for x in group)),
        )
        for what, group in groups.items()
    ]
