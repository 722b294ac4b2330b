"""Bringing one MLflow run in line with its item."""

import json
import re
import shutil
import time
from pathlib import Path
from typing import Any

from pipeline.files import digest
from pipeline.reporting.mlflow.items import Item

KEY, CONTENT = "medvqa.key", "medvqa.content"
NOTE, OUR_NOTE = "mlflow.note.content", "medvqa.note"


def _create(client: Any, experiment: str, item: Item, tags: dict[str, str]) -> str:
    from mlflow.entities import Dataset, DatasetInput, Metric, Param

    start, end = item.span or (round(1000 * time.time()),) * 2
    run_id: str = client.create_run(experiment, start, tags, item.name).info.run_id
    client.log_batch(
        run_id,
        metrics=[Metric(name, value, end, step) for name, value, step in item.metrics],
        params=[Param(*pair) for pair in item.params.items()],
    )
    if datasets := [Dataset(*x, "code", json.dumps({"tags": {}})) for x in item.datasets.items()]:
        client.log_inputs(run_id, [DatasetInput(dataset) for dataset in datasets])
    client.set_terminated(run_id, "FAILED" if tags.get("state") == "diverged" else "FINISHED", end)
    return run_id


def without_links(page: str) -> str:
    """In MLflow's preview a link does nothing, or blanks the page. Users' text holds no tags."""
    page = re.sub(r'<a ([^>]*)href="[^"]*"', r"<a \1", page)
    return page.replace("</style>", ".links { display: none; }\na { color: inherit; }\n</style>", 1)


def _log_files(client: Any, run_id: str, files: list[Path]) -> None:
    for path in files:
        if path.suffix == ".html":
            client.log_text(run_id, without_links(path.read_text("utf-8")), path.name)
        else:
            client.log_artifact(run_id, str(path))


def _description(item: Item, before: dict[str, str]) -> dict[str, str]:
    """It shares its place with the user's notes, so only one of ours is replaced."""
    ours = NOTE not in before or digest(before[NOTE]) == before.get(OUR_NOTE)
    text = item.description[:5000]
    return {NOTE: text, OUR_NOTE: digest(text)} if text and ours else {}


def upsert(client: Any, experiment: str, item: Item, old: list[Any], artifacts: Path) -> None:
    """Metrics cannot be overwritten, so a retrained run is replaced. Notes and tags carry over.

    The content tag is set last, so an entry that was cut short is redone.
    """
    content = item.content
    whole = [run for run in old if run.data.tags.get(CONTENT) == content]
    reusable = whole if item.metrics else old
    before = {k: x for run in reusable[:1] or old for k, x in run.data.tags.items()}
    tags = item.tags | {KEY: item.key, "mlflow.runName": item.name} | _description(item, before)
    if reusable:
        run_id = reusable[0].info.run_id
    else:
        before = {k: x for k, x in before.items() if k != CONTENT} | tags
        run_id = _create(client, experiment, item, before)
    if before.get(CONTENT) != content or not (artifacts / run_id).exists():
        _log_files(client, run_id, item.files)
    for name, value in (tags | {CONTENT: content}).items():
        if before.get(name) != value:
            client.set_tag(run_id, name, value)
    for run in old:
        if run.info.run_id != run_id:
            client.delete_run(run.info.run_id)


def carry_over(client: Any, run: Any, experiment: str, artifacts: Path) -> None:
    """Copy a run, whose files are in `artifacts`, to another experiment, and delete the old one."""
    from mlflow.entities import Param

    info, data = run.info, run.data
    run_id = client.create_run(experiment, info.start_time, data.tags).info.run_id
    client.log_batch(
        run_id,
        metrics=[x for name in data.metrics for x in client.get_metric_history(info.run_id, name)],
        params=[Param(*pair) for pair in data.params.items()],
    )
    if run.inputs.dataset_inputs:
        client.log_inputs(run_id, run.inputs.dataset_inputs)
    client.set_terminated(run_id, info.status, info.end_time)
    if (artifacts / info.run_id).exists():
        shutil.copytree(artifacts / info.run_id, artifacts / run_id)
    client.delete_run(info.run_id)
