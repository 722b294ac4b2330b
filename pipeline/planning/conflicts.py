"""Settings that are each valid, but cannot work together."""

from collections.abc import Iterator

from pipeline.config.registry import NETWORKS, SWITCHES, network_of, used_codes, users_classes
from pipeline.config.settings import CEDO_REGIONS, PIXELS, Features, Settings
from pipeline.datasets.catalogue import DATASETS, Catalogue
from pipeline.datasets.download.sources import REGIONS
from pipeline.errors import unknown
from pipeline.planning.sizes import MOST_PARAMETERS, parameter_count
from pipeline.user_code import checked_options, is_code_name, load, own_options


def _unsupported(settings: Settings) -> Iterator[str]:
    """The settings that are on, and that the network would ignore."""
    network = network_of(settings)
    yield from (x for x in SWITCHES if getattr(settings, x).enabled and x not in network.switches)
    for name, used, supported in (
        ("margin", settings.margin.enabled, network.margin),
        ("text.encoder", settings.text.encoder, "tokens" in network.parts),
        ("contrastive", settings.contrastive.enabled, "bias_model" not in network.parts),
        ("features.regions", settings.features.regions, "locator" not in network.parts),
        ("pointer", settings.pointer.changed(), "locator" in network.parts),
        ("debias", settings.debias.method, "branch" in network.parts),
        (
            f"features.encoder: {PIXELS}",
            settings.features.encoder == PIXELS,
            "mevf" in network.parts,
        ),
    ):
        if used and not supported:
            yield name


def _sizes(settings: Settings) -> Iterator[str]:
    parts, features, fusion = network_of(settings).parts, settings.features, settings.fusion
    for part, name in (("coattention", "coattention"), ("trunk", "trunk"), ("bert", "trunk")):
        if part in parts and settings.width % (heads := getattr(settings, name).heads):
            yield f"width {settings.width} is not a multiple of {name}.heads, {heads}"
    if "pairs" in parts and settings.text.length > (cells := features.grid**2):
        yield f"each word is paired with an image cell, so text.length must not exceed {cells}"
    if "chunks" in parts and fusion.size % fusion.chunks:
        yield f"fusion.size {fusion.size} is not a multiple of fusion.chunks, {fusion.chunks}"
    if "bert" in parts and settings.bert.markers and settings.text.length < 3:
        yield "bert.markers takes two tokens, so text.length must be 3 or more"
    if "locator" in parts and features.grid < 2:
        yield "there is nothing to point at unless features.grid is 2 or more"
    if "mevf" in parts and any(side % 4 for side in features.size):
        yield "MEVF's auto-encoder halves the image twice, so features.size must be multiples of 4"


def _encoders(features: Features) -> Iterator[str]:
    if isinstance(features.encoder, str):
        return
    if features.finetune:
        yield "features.finetune takes one encoder, and not a list"
    if any(x.encoder == PIXELS for x in features.towers):
        yield f"`{PIXELS}` has no grid, so it cannot be joined"


def _answers(settings: Settings) -> Iterator[str]:
    answers = settings.answers
    if answers.smoothing and (answers.soft or answers.loss == "binary" or settings.debias.method):
        yield "answers.smoothing goes only with the plain cross-entropy"
    if answers.mismatched and (answers.soft or (settings.boxes and network_of(settings).boxes)):
        yield "the rows of answers.mismatched have neither votes nor boxes"
    if settings.pointer.answer_names and not settings.text.encoder:
        yield "pointer.answer_names needs a text.encoder"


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
    for built_in in used_codes(settings, "update") if settings.update else ():
        if not issubclass(load(str(settings.update), "update rule"), load(built_in, "update rule")):
            yield f"its method has an update rule too; turn that off, or inherit from {built_in}"


def conflicts(settings: Settings) -> Iterator[str]:
    if settings.network not in NETWORKS and not is_code_name(settings.network):
        yield unknown("network", settings.network, NETWORKS)
        return
    for name in _unsupported(settings):
        yield f"the network '{settings.network}' does not support `{name}`"
    yield from _sizes(settings)
    yield from _encoders(settings.features)
    if (count := parameter_count(settings)) > MOST_PARAMETERS:
        yield f"its {count:.1e} parameters are past the limit of {MOST_PARAMETERS:.0e}"
    if settings.dlr.enabled and not settings.contrastive.enabled:
        yield "`dlr` reweights the contrastive loss, so it needs `contrastive: true`"
    if settings.text.vectors and settings.text.tokenizer != "words":
        yield "word vectors are for whole words; for word pieces set `text: {vectors: null}`"
    transport = settings.transport
    if transport.enabled and transport.solver != "relaxed" and transport.direction != "both":
        yield "only the relaxed solver has a transport.direction"
    yield from _answers(settings)
    yield from _users_classes(settings)
    if settings.debias.method and settings.answers.loss == "binary":
        yield "`debias` has its own answer loss, so answers.loss cannot be `binary`"


def dataset_conflict(
    settings: Settings, dataset: str, datasets: Catalogue = DATASETS
) -> str | None:
    if network_of(settings).boxes and settings.boxes and not datasets[dataset].boxes:
        return f"'{settings.network}' learns boxes, and {dataset} has none; set `boxes: false`"
    if settings.features.regions == CEDO_REGIONS and datasets[dataset].sources[0] not in REGIONS:
        return f"the CEDO authors have region features for SLAKE and VQA-RAD, and not for {dataset}"
    if not (datasets[dataset].pictures or settings.features.regions or not settings.trained):
        return f"{dataset} has no pictures: set `features: {{regions: .}}`, and leave MEVF out"
    return None
