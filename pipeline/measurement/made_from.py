"""The inputs of what is measured on a finished run."""

from pipeline.config.plan_files import Run
from pipeline.config.refs import TableRef
from pipeline.config.revisions import SHARED
from pipeline.runs.record import Record
from pipeline.store.freshness import MadeFrom


def measurement_revision() -> MadeFrom:
    return {"revision/measurement": str(SHARED["measurement"])}


def measured_from(run: Run, record: Record) -> MadeFrom:
    """The record's predictions, and every column of the tables that they are set beside."""
    inputs = {"record": record.content} | measurement_revision()
    for data in run.data:
        inputs |= data.table.labels
    return inputs


def audited_from(table: TableRef) -> MadeFrom:
    return table.inputs | measurement_revision()
