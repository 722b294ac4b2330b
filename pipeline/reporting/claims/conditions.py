"""How the runs behind a claim differ from the paper's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipeline.config.base import flat
from pipeline.config.studies import Claim
from pipeline.config.used_settings import read_keys
from pipeline.datasets.catalogue import DATASETS
from pipeline.reporting.measured import Entry
from pipeline.reporting.published import PublishedTable, papers
from pipeline.reporting.studies import Study

_HEADLINE = ("width", "train.epochs", "features.encoder")


@dataclass(frozen=True)
class Difference:
    """A `minor` one does not keep a supported claim from counting as reproduced."""

    what: str
    paper: str
    here: str
    minor: bool = False


def _shown(value: object) -> str:
    if isinstance(value, list):
        return " × ".join(map(str, value))
    return "none" if value is None else str(value)


def differences(
    study: Study, table: PublishedTable, claim: Claim, dataset: str, entries: list[Entry]
) -> Iterator[Difference]:
    """`entries` are the finished seeds of both rows. None at all means the paper's conditions."""
    paper = papers()[table.paper]
    own = [x for x in entries if x.run.row == claim.row]
    settings = own[0].run.settings
    if own[0].run.synthetic or dataset not in table.datasets:
        data = "synthetic data" if own[0].run.synthetic else study.title(dataset)
        yield Difference(
            "Data", " and ".join(DATASETS[name].title for name in table.datasets), data
        )
    features = "detector regions" if settings.features.regions else settings.features.name
    for what, stated, used in (
        ("Image features", paper.features, features),
        ("Width", paper.width, settings.width),
        ("Epochs", paper.epochs, settings.train.epochs),
        ("Seeds", paper.seeds, min(len(own), paper.seeds or 0)),
    ):
        if stated and stated != used:
            yield Difference(what, str(stated), str(used))
    timing = study.timings.get(dataset) if claim.metric == "step_ms" else None
    if timing and paper.device and paper.device not in timing.hardware["device"]:
        yield Difference("Timed on", paper.device, timing.hardware["device"])
    named = {*_HEADLINE, *(condition.setting for condition in paper.conditions)}
    for run in (entry.run for entry in entries):
        values = flat(run.settings.model_dump(mode="json"))
        read = read_keys(run.settings)
        for x in paper.conditions:
            if (x.when and not values[x.when]) or (x.datasets and run.dataset not in x.datasets):
                continue
            if not x.setting:
                yield Difference(x.what, x.paper, x.here, x.minor)
            elif x.setting in read and values[x.setting] != x.value:
                yield Difference(
                    x.what, x.paper or _shown(x.value), x.here or _shown(values[x.setting])
                )
        for key, value in study.plan.scaled.get(run.id, {}).items():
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
            group[0].minor,
        )
        for what, group in groups.items()
    ]
