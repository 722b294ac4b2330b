"""The mistakes in params.yaml that `plan` refuses or warns of, before anything is trained."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pipeline.config.base import dotted, flat
from pipeline.config.common import CEDO_REGIONS, PIXELS
from pipeline.config.layers import lineage
from pipeline.config.loading import recipes
from pipeline.config.params import Method, Params
from pipeline.config.plan_files import Run
from pipeline.config.registry import (
    METHODS,
    cache_built_in,
    network_of,
    parts_of,
    used_of_kind,
    users_classes,
)
from pipeline.config.settings import Layer, Settings
from pipeline.config.studies import TEXT_METRICS, ClaimMetric, FigureRows, Study
from pipeline.config.used_settings import KEYS, read_keys, supported_keys
from pipeline.config.user_datasets import PinnedDataset
from pipeline.datasets.catalogue import BUILT, DATASETS, Catalogue, Dataset, catalogue
from pipeline.datasets.download.sources import REGIONS, SOURCES
from pipeline.errors import UserError, unknown
from pipeline.runs.model_clients import is_loopback
from pipeline.user_code import checked_options, is_code_name, load, own_options


class NoSuchRun(UserError):
    """An entry of `only` chooses no run. `cause` says so without naming params.yaml."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"params.yaml: only: {cause}")
        self.cause = cause


@contextmanager
def at(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"params.yaml: {key}: {error}") from None


def require(key: str, kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise UserError(f"params.yaml: {key}: {unknown(kind, name, valid)}")


def check_names(params: Params) -> None:
    for name in params.datasets:
        if name in DATASETS or name in SOURCES or name.endswith(BUILT):
            raise UserError(f"params.yaml: datasets.{name}: that name is taken; choose another")
    datasets = catalogue({name: PinnedDataset.unread(x) for name, x in params.datasets.items()})
    for name, entry in params.datasets.items():
        for key in ("test_for", "also_scored"):
            require(f"datasets.{name}.{key}", "dataset", getattr(entry, key), {*datasets} - {name})
    built_in = get_args(ClaimMetric)
    listings = {f"studies.{name}.metrics": x.metrics for name, x in params.studies.items()}
    for key, listed in ({"metrics": params.metrics} | listings).items():
        if taken := sorted(set(listed) & set(built_in)):
            raise UserError(f"params.yaml: {key}: '{taken[0]}' is built in; choose another name")
    require("profile", "profile", [params.profile], params.profiles)
    for selector in params.selectors:
        if selector.study not in params.studies:
            raise NoSuchRun(unknown("study", selector.study, params.studies))
        if selector.study not in params.listed:
            raise UserError(
                f"params.yaml: only: {selector.study} has no DVC stage, since it is not listed. "
                f"Add this line under `studies`:\n  {selector.study}: {{}}"
            )
    for name in params.methods:
        with at(f"methods.{name}.extends"):
            lineage(params, name)
    for name, profile in params.profiles.items():
        require(f"profiles.{name}.datasets", "dataset", profile.datasets, datasets)
        require(f"profiles.{name}.methods", "method", profile.methods, params.methods)
    for name, study in params.studies.items():
        require(f"studies.{name}.datasets", "dataset", study.datasets, datasets)
        require(f"studies.{name}.claim_datasets", "dataset", study.claim_datasets, datasets)
        in_paper = study.published.datasets if study.published else ()
        require(f"studies.{name}.published.datasets", "dataset", in_paper, DATASETS)
        metrics = [*built_in, *TEXT_METRICS, *params.metrics, *study.metrics]
        for text, claim in study.claims.items():
            require(f"studies.{name}.claims.{text}.datasets", "dataset", claim.datasets, datasets)
            require(f"studies.{name}.claims.{text}.metric", "metric", [claim.metric], metrics)
        key = f"studies.{name}.robustness.datasets"
        require(key, "dataset", study.robustness.datasets, study.all_datasets)
        for row_name, row in study.rows.items():
            key = f"studies.{name}.rows.{row_name}"
            require(f"{key}.profiles", "profile", row.profiles, params.profiles)
            require(f"{key}.datasets", "dataset", row.datasets, study.datasets)
            require(f"{key}.predictions", "dataset", row.predictions, study.all_datasets)
            require(f"{key}.per_dataset", "dataset", row.per_dataset, study.all_datasets)
        for dataset in study.all_datasets:
            if both := {*datasets[dataset].also_scored} & {*study.all_datasets}:
                raise UserError(
                    f"params.yaml: studies.{name}.datasets: {min(both)} is a test set for "
                    f"{dataset}, so train on it in another study"
                )
            if datasets[dataset].test_only:
                raise UserError(
                    f"params.yaml: studies.{name}.datasets: {dataset} is only a test set"
                )


_OF_BUILT_IN = (
    *("question", "question_type", "answer", "answer_type"),
    *("image", "image_class", "patient", "subset"),
)


def _plain(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def require_columns(name: str, study: Study, datasets: Catalogue) -> None:
    """Check the columns in the study's `by`. A dataset that has not been read may have any."""
    pinned = [datasets[dataset].user_dataset for dataset in study.all_datasets]
    if all(each is None or each.columns for each in pinned):
        headers = {_plain(x) for each in pinned for x in (each.columns if each else _OF_BUILT_IN)}
        require(f"studies.{name}.by", "column", map(_plain, study.by), headers)


SWITCHES = (
    *(key for key in KEYS if key.endswith(".enabled")),
    *(key for method in METHODS.values() for key in method.switches),
    "text.encoder",
)


def _unsupported(settings: Settings) -> Iterator[str]:
    """What is turned on, and the network would ignore."""
    supported = supported_keys(settings)
    for key in SWITCHES:
        if dotted(settings, key) and key not in supported:
            yield key.partition(".")[0] if key.endswith((".enabled", ".method")) else key
    if settings.features.encoder == PIXELS and not network_of(settings).pixels:
        yield f"features.encoder: {PIXELS}"


def _features(settings: Settings) -> Iterator[str]:
    features = settings.features
    if features.levels and features.levels[0] >= features.levels[1]:
        yield "features.levels must be [black, white], with black below white"
    if isinstance(features.encoder, str):
        return
    if features.finetune:
        yield "features.finetune takes one encoder, and not a list"
    if any(tower.encoder == PIXELS for tower in features.towers):
        yield f"`{PIXELS}` has no grid, so it cannot be joined"


def _answers(settings: Settings) -> Iterator[str]:
    answers, read = settings.answers, read_keys(settings)
    if answers.mismatched and (answers.soft or (settings.boxes and network_of(settings).boxes)):
        yield "the rows of answers.mismatched have neither votes nor boxes"
    if answers.as_typed and (answers.soft or answers.mismatched):
        yield "answers.as_typed goes with neither answers.soft nor answers.mismatched"
    if "answers.loss" not in read and (answers.smoothing or answers.loss == "binary"):
        yield "its method has its own answer loss, so it takes no answers.smoothing or binary loss"


def _users_classes(settings: Settings) -> Iterator[str]:
    classes = users_classes(settings)
    taken = {key for name, kind in classes.items() for key in own_options(name, kind)}
    if stray := [key for key in settings.options if key not in taken]:
        owners = " and ".join(classes) or f"the network '{settings.network}'"
        listed = ", ".join(sorted(taken)) or "none"
        yield f"{unknown('option', stray[0], taken)} (those of {owners}: {listed})"
        return
    for name, kind in classes.items():
        checked_options(name, kind, settings.options)
    if settings.update:
        for component in used_of_kind(settings, "update"):
            base = component.code()
            if not issubclass(load(settings.update, "update rule"), base):
                yield (
                    "its method has an update rule too; turn that off, or inherit from "
                    f"{base.__module__}:{base.__name__}"
                )


@cache_built_in
def conflicts(settings: Settings) -> tuple[str, ...]:
    if not settings.trained:
        return ()
    problems = [
        f"the network '{settings.network}' does not support `{x}`" for x in _unsupported(settings)
    ]
    for part in parts_of(settings):
        problems += part.problems()
    problems += [*_features(settings), *_answers(settings), *_users_classes(settings)]
    vectors = settings.text.vectors and "text.vectors" in supported_keys(settings)
    if vectors and settings.text.tokenizer != "words":
        problems.append(
            "word vectors are for whole words; for word pieces set `text: {vectors: null}`"
        )
    return tuple(dict.fromkeys(problems))


def dataset_conflict(settings: Settings, name: str, dataset: Dataset) -> str | None:
    if not settings.trained:
        return None
    network = network_of(settings)
    regions = None if network.pixels else settings.features.regions
    if network.boxes and settings.boxes and not dataset.boxes:
        return f"'{settings.network}' learns boxes, and {name} has none; set `boxes: false`"
    if regions == CEDO_REGIONS and dataset.sources[0] not in REGIONS:
        return f"the CEDO authors have region features for SLAKE and VQA-RAD, and not for {name}"
    if not (dataset.pictures or regions):
        advice = "set `features: {regions: .}`, on a network that reads features"
        return f"{name} has no pictures: {advice}"
    return None


def model_conflicts(settings: Settings, name: str, dataset: Dataset) -> Iterator[str]:
    if not (dataset.pictures or settings.blind):
        yield f"{name} has no pictures to show a model"
    endpoint = settings.endpoint
    if (
        dataset.private
        and endpoint
        and not (is_loopback(endpoint) or settings.generate.send_private)
    ):
        yield (
            f"{name} is private, and {endpoint} is not on this machine. To send its images and "
            "questions there all the same, set `generate: {send_private: true}`"
        )


def _turns_off(key: str, value: Any) -> bool:
    return key.endswith(".enabled") and not value


def _unread_keys(values: dict[str, Any], read: Collection[str]) -> list[str]:
    """Turning something off is always allowed, so that one row can serve several methods."""
    unread = [key for key in KEYS if key in values and key not in read]
    return [key for key in unread if not _turns_off(key, values[key])]


def require_read(layers: list[Layer], read: Collection[str], reader: str) -> None:
    values = {key: value for layer in layers for key, value in flat(layer.stated()).items()}
    if unread := _unread_keys(values, read):
        advice = " If it does, add that to its `reads`." if is_code_name(reader) else ""
        raise UserError(
            f"{reader} does not read {', '.join(unread)}, so setting that changes nothing.{advice} "
            f"It reads: {', '.join(key for key in KEYS if key in read)}"
        )


def require_methods_read(params: Params, read: dict[str, set[str]]) -> None:
    """Refuse a user's setting of a method that no row reads. `read` has each method's rows' keys.

    What only restates a recipe is no edit, so it may be unread.
    """
    inherited: dict[str, set[str]] = {}
    for method, keys in read.items():
        for name in lineage(params, method):
            inherited.setdefault(name, set()).update(keys)
    scaling = params.profiles[params.profile].methods
    unread = []
    for name, keys in inherited.items():
        if params.states("methods", name):
            packaged = flat(Method.model_validate(recipes()["methods"].get(name)).stated())
            stated = flat(params.methods[name].stated())
            edits = {key: x for key, x in stated.items() if (key, x) not in packaged.items()}
            unread += [f"methods.{name}.{key}" for key in _unread_keys(edits, keys)]
        if params.states("profiles", params.profile, "methods", name):
            in_recipes = (
                x.get("methods", {}).get(name, {}) for x in recipes()["profiles"].values()
            )
            allowed = keys.union(*map(flat, in_recipes))
            place = f"profiles.{params.profile}.methods.{name}"
            unread += [f"{place}.{x}" for x in _unread_keys(flat(scaling[name].stated()), allowed)]
    if unread:
        why = "no row with that method reads it, so it changes nothing."
        raise UserError("\n".join(f"params.yaml: {key}: {why}" for key in unread))


def _has_boxes(settings: Settings) -> bool:
    localises = settings.trained and network_of(settings).boxes and settings.boxes
    return localises or bool(settings.prior or (settings.model and settings.boxes))


def _has_attention(settings: Settings) -> bool:
    return settings.trained and network_of(settings).attention


_NEEDS: dict[str, tuple[str, Callable[[Settings], bool]]] = {
    "cases": ("boxes", _has_boxes),
    "attention": ("attention over a grid", _has_attention),
    "selection": ("training", lambda settings: settings.trained),
}
_GROUPS = {kind: group for method in METHODS.values() for kind, group in method.figures.items()}


def _lacking(kind: str, settings: Settings) -> str | None:
    """What the kind of figure needs, if a row lacks it."""
    if kind in _GROUPS and not dotted(settings, f"{_GROUPS[kind]}.enabled"):
        return f"`{_GROUPS[kind]}`"
    if kind in FigureRows.MAPS and settings.features.regions:
        return "a grid"
    need, has = _NEEDS.get(kind, (None, lambda _: True))
    return None if has(settings) else need


def drawable(
    figures: FigureRows, rows: dict[str, Settings], absent: Collection[str] = ()
) -> tuple[FigureRows, list[str]]:
    """The figures without the other rows, and a warning for each that is not just `absent`.

    Those are no error, so that removing or changing a row never stops the tables.
    """
    kept: dict[str, list[str]] = {}
    warnings = []
    for kind, names in figures:
        for name in names:
            if name in absent:
                continue
            if name not in rows:
                warnings.append(f"figures.{kind} leaves out the {unknown('row', name, rows)}")
            elif rows[name].ensemble and kind in (*_NEEDS, *_GROUPS):
                warnings.append(f"figures.{kind} leaves out '{name}', since it is an ensemble.")
            elif need := _lacking(kind, rows[name]):
                warnings.append(f"figures.{kind} leaves out '{name}', since it needs {need}.")
            else:
                kept.setdefault(kind, []).append(name)
    return FigureRows(**kept), warnings


_MEDICAL_ENCODERS = ("biomedclip", "rad-dino", "pubmed-clip", "medsiglip")


def pretraining_warnings(runs: list[Run]) -> list[str]:
    encoders = {name for run in runs for name in run.settings.features.models}
    return [
        f"features.encoder: {name} was pretrained on public medical images, which may include "
        "this test set's."
        for name in sorted(encoders)
        if any(known in name.lower() for known in _MEDICAL_ENCODERS)
    ]
