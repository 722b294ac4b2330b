"""Why a retrained run's scores may differ from its earlier record's, and whether that matters."""

from pipeline.reporting.measured import Entry
from pipeline.reporting.studies import Study
from pipeline.runs.record import Earlier, Record
from pipeline.scoring.selection import ORACLE, held_out

_NAMES = {
    "cpu": "CPU model",
    "instructions": "instruction set",
    "torch": "PyTorch",
    "python": "Python",
}


def largest_change(record: Record) -> float | None:
    """In points, over all rules and metrics, from the record that this one replaced."""
    if record.earlier is None:
        return None
    changes = [
        abs(value - old[metric])
        for rule, old in record.earlier.metrics.items()
        for metric, value in record.metrics(rule, record.dataset).items()
        if metric in old
    ]
    return max(changes, default=None)


def _causes(record: Record, earlier: Earlier) -> str:
    now = record.hardware | record.hashes
    then = earlier.hardware | earlier.hashes
    differing = []
    for key in now:
        if then.get(key, now[key]) != now[key]:
            values = f" ({then[key]}, now {now[key]})" if key in record.hardware else ""
            differing.append(_NAMES.get(key, key) + values)
    text = f"Different: {', '.join(differing)}." if differing else "Nothing recorded differs."
    if unstated := [_NAMES.get(key, key) for key in now if key not in then]:
        text += f" The earlier record does not state: {', '.join(unstated)}."
    return text


def _before(record: Record, rule: str) -> float | None:
    metrics = record.earlier.metrics if record.earlier else {}
    return metrics.get(rule, record.metrics(rule, record.dataset)).get("accuracy")


def _against_spread(record: Record, seeds: list[Record], name: str, rule: str) -> str:
    """The spread is the range of the row's seeds before any was retrained."""
    before = _before(record, rule)
    now = record.metrics(rule, record.dataset)["accuracy"]
    scores = [score for seed in seeds if (score := _before(seed, rule)) is not None]
    change = now - (now if before is None else before)
    text = f"{name} accuracy {change:+z.2f}"
    if len(scores) < 2:
        return f"{text}, with no other seed to compare"
    spread = max(scores) - min(scores)
    place = "within" if abs(change) <= spread else "outside"
    return f"{text}, {place} the spread of {spread:.2f} over the row's {len(scores)} seeds"


def change_note(study: Study, entry: Entry) -> str:
    """Empty unless the run replaced a record with other scores."""
    record = entry.record
    if not (record and record.earlier and largest_change(record)):
        return ""
    seeds = [
        x.record for x in study.by_dataset[record.dataset][entry.run.row] if x.record and x.scored
    ]
    rules = {"Held-out": held_out(record.selected), "oracle": ORACLE}
    changes = [
        _against_spread(record, seeds, name, x) for name, x in rules.items() if x in record.selected
    ]
    return f"{'; '.join(changes)}. {_causes(record, record.earlier)}"
