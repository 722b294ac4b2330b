"""`medvqa-repro show`: a method, a profile, a study or a row as YAML, with each value's source."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pipeline.config.base import flat, nested
from pipeline.config.layers import (
    Source,
    last_stated,
    method_of,
    method_sources,
    row_settings,
    row_sources,
    settings_from,
    sweep_rows,
)
from pipeline.config.loading import load_params
from pipeline.config.params import Params
from pipeline.config.selectors import Selector
from pipeline.config.settings import Settings
from pipeline.config.used_settings import used_values, without_unread
from pipeline.datasets.catalogue import BUILT
from pipeline.errors import UserError, unknown
from pipeline.user_code import add_folder

KeyPath = tuple[str, ...]


def _yaml(
    values: dict[str, Any], source: Callable[[KeyPath], str], path: KeyPath = ()
) -> Iterator[str]:
    """Its values are written as JSON, which YAML reads too."""
    for key, value in values.items():
        name = (
            key if re.fullmatch(r"[A-Za-z_][\w.-]*", key) else json.dumps(key, ensure_ascii=False)
        )
        start = f"{'  ' * len(path)}{name}:"
        if isinstance(value, dict) and value:
            yield start
            yield from _yaml(value, source, (*path, key))
        else:
            text = json.dumps(value, ensure_ascii=False)
            if isinstance(value, float):  # YAML 1.1 takes 1e-05 for text
                text = re.sub(r"^(-?\d+)e", r"\1.0e", text)
            yield f"{start} {text}  # {source((*path, key))}"


def _file(params: Params, entry: KeyPath, keys: KeyPath) -> str:
    """Where `keys` are stated inside an entry such as `("methods", "cedo")`."""
    if params.states(*entry, *keys):
        return f"params.yaml: {'.'.join(entry)}"
    section, name, *inside = entry
    if section == "studies":
        return ": ".join(filter(None, [f"recipes/studies/{name}.yaml", ".".join(inside)]))
    return f"recipes/{section}.yaml: {'.'.join([name, *inside])}"


def _settings(
    params: Params, settings: Settings, sources: list[Source], built: bool = False
) -> list[str]:
    """Only those that the run reads."""
    stated = last_stated(sources)
    settings = without_unread(settings, built)
    values = used_values(settings, built) | flat(settings.changed())

    def source(keys: KeyPath) -> str:
        key = ".".join(keys)
        path, value = stated.get(key, ((), Settings().model_dump(mode="json")))
        for part in () if path else keys:
            value = value.get(part, {})
        if value != values[key]:
            return "fitted to the network or the dataset"
        if "sweeps" in path:
            return _file(params, path, (key,))
        return _file(params, path, keys) if path else "default"

    return list(_yaml(nested(values), source))


def _show_method(params: Params, name: str) -> list[str]:
    sources = method_sources(params, name)
    title = f"# {name} in the {params.profile} profile. `--profile paper` is the published size."
    return [title, *_settings(params, settings_from(sources), sources)]


def _show_entry(params: Params, section: str, name: str) -> list[str]:
    values = getattr(params, section)[name].model_dump(mode="json", exclude_unset=True)
    title = f"# The profile {name}."
    if section == "studies":
        title = f"# The study {name}. `medvqa-repro show {name}:ROW` prints a row's settings."
    return [title, *_yaml(values, lambda keys: _file(params, (section, name), keys))]


def _show_row(params: Params, root: Path, selector: Selector) -> list[str]:
    """Without a dataset, on the row's first."""
    if selector.study not in params.studies:
        raise UserError(unknown("study", selector.study, params.studies))
    study, entry = params.studies[selector.study], ("studies", selector.study)
    rows, points = sweep_rows(study)
    if (name := selector.row) not in rows:
        raise UserError(unknown("row", name, rows))
    row = rows[name]
    dataset = selector.dataset or (row.datasets or study.datasets)[0]
    if dataset not in study.all_datasets:
        raise UserError(unknown("dataset", dataset, study.all_datasets))
    cell = Selector(selector.study, name, dataset)
    title = f"# {' '.join(str(cell).split())} in the {params.profile} profile."
    row_path = (*entry, "rows", points[name].row if name in points else name)
    if row.predictions or row.averaged(dataset):
        values = row.model_dump(mode="json", exclude_unset=True)
        return [title, *_yaml(values, lambda keys: _file(params, row_path, keys))]
    sources = method_sources(params, method_of(study, row, dataset))
    for path, values in row_sources(study, row, dataset):
        sources.append(
            Source((*row_path, *path[1:]) if path[0] == "row" else (*entry, *path), values)
        )
    if point := points.get(name):
        swept = {key: x for key, (_, x) in last_stated(sources).items() if key == point.key}
        sources.append(Source((*entry, "sweeps"), nested(swept)))
    settings = row_settings(params, study, row, dataset)
    if dataset.removesuffix(BUILT) in params.datasets:  # its files decide some settings
        from pipeline.planning.plan import plan_runs

        plans = plan_runs(root, params.profile, only=[str(cell)]).studies
        settings = next(run.settings for plan in plans for run in plan.runs)
    return [title, *_settings(params, settings, sources, dataset.endswith(BUILT))]


def show(root: Path, name: str, profile: str | None = None) -> str:
    """A name that is both a method and a study gives two YAML documents."""
    params = load_params(root / "params.yaml")
    add_folder(root)
    params = params.model_copy(update={"profile": profile or params.profile})
    if params.profile not in params.profiles:
        raise UserError(unknown("profile", params.profile, params.profiles))
    documents = [_show_method(params, name)] if name in params.methods else []
    for section in ("profiles", "studies"):
        if name in getattr(params, section):
            documents.append(_show_entry(params, section, name))
    if not documents and (selector := Selector.parse(name)).row is not None:
        documents.append(_show_row(params, root, selector))
    if not documents:
        known = [*params.methods, *params.profiles, *params.studies]
        raise UserError(unknown("method, profile or study", name, known))
    return "\n---\n".join("\n".join(lines) for lines in documents)
