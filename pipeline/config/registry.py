"""The networks and components that settings can choose, gathered from the methods' folders."""

from dataclasses import replace
from importlib import import_module

from pipeline.config import revisions
from pipeline.config.components import Component, NetworkEntry
from pipeline.config.settings import Settings
from pipeline.user_code import is_code_name, load

FOLDERS = (  # a run's losses add up in this order, which bears on their rounding
    "pipeline.losses",
    "pipeline.methods.beyond",
    "pipeline.methods.otas",
    "pipeline.methods.cedo",
    "pipeline.methods.surgical",
    "pipeline.methods.radiology",
)
SWITCHES = ("transport", "asam", "mho", "gms")
IMAGE_ENCODERS = {
    "timm": "pipeline.features.encoder:ImageEncoder",
    "transformers": "pipeline.features.transformer:TransformerEncoder",
    "open_clip": "pipeline.features.clip_tower:OpenClipEncoder",
}
READERS: dict[str, str] = {
    "vqa-med": "pipeline.datasets.user.layouts:read_vqa_med",
    "vqa": "pipeline.datasets.user.layouts:read_vqa",
}
"""Readers of other file formats. Each takes a path, and gives a dictionary for each row."""
METRICS: dict[str, str] = {}
"""Further metrics by name. Each takes the test rows and a `Predicted`, and gives a share."""
TEXT_METRICS = {
    name: f"pipeline.evaluation.free_text:{name}"
    for name in (
        "accuracy_read",
        *("word_recall", "word_f1", "bleu_1"),
        *("word_recall_open", "word_f1_open", "bleu_1_open"),
    )
}
"""Like `METRICS`, but only for studies that have a row from a file, or a claim on one of them."""
NETWORKS: dict[str, NetworkEntry] = {}
COMPONENTS: dict[str, Component] = {}
DECLARED_IN: dict[str, str] = {}
"""The folder that declares each network and component."""

for _folder in FOLDERS:
    _declared = vars(import_module(f"{_folder}.declared"))
    NETWORKS |= _declared.get("NETWORKS", {})
    COMPONENTS |= _declared.get("COMPONENTS", {})
    _names = [*(f"network/{x}" for x in _declared.get("NETWORKS", ())), *COMPONENTS]
    DECLARED_IN = dict.fromkeys(_names, _folder) | DECLARED_IN

PRETRAINING = COMPONENTS["pretraining/mevf"].code


def revision(component: str) -> int | None:
    """None for a user's class, whose source is hashed instead."""
    entry = COMPONENTS.get(component) or NETWORKS.get(component.removeprefix("network/"))
    return entry.revision if entry else (revisions.NAMING | revisions.SHARED).get(component)


def _users_network(name: str) -> NetworkEntry:
    """What the class says of itself, on top of what a built-in network among its bases declares."""
    made, by_code = load(name, "network"), {entry.code: key for key, entry in NETWORKS.items()}
    codes = (f"{x.__module__}:{x.__qualname__}" for x in made.__mro__)
    base = next((by_code[code] for code in codes if code in by_code), None)
    entry = NETWORKS[base] if base else NetworkEntry(name)
    grouped = sum("modalities" in vars(x) for x in made.__mro__) > 1  # beside `Network`'s own
    fed = {"text.vectors": "words", "text.encoder": "tokens"}
    return replace(
        entry,
        code=name,
        boxes=entry.boxes or made.boxes,
        switches=(*entry.switches, *("mho", "gms") * (grouped and not base)),
        parts=(*entry.parts, *(fed[key] for key in made.reads or () if key in fed)),
        revision=None,
        reads=made.reads,
        base=base,
    )


def network_of(settings: Settings) -> NetworkEntry:
    """A user's class is imported for this."""
    name = settings.network
    return _users_network(name) if is_code_name(name) else NETWORKS[name]


def used_components(settings: Settings) -> dict[str, Component]:
    """The built-in ones. The loss on the answer comes first, and a method's before a shared one."""
    network = network_of(settings)
    used = {name: x for name, x in COMPONENTS.items() if x.used(settings, network)}
    answers = [name for name in used if used[name].answers]
    first = min(answers, key=lambda name: DECLARED_IN.get(name) == FOLDERS[0])
    return {first: used[first]} | {name: x for name, x in used.items() if not x.answers}


def used_codes(settings: Settings, kind: str) -> list[str]:
    used = used_components(settings)
    return [x.code for name, x in used.items() if name.startswith(f"{kind}/")]


def loss_terms(settings: Settings) -> list[str]:
    """The classes whose losses add up to the objective."""
    return [*used_codes(settings, "loss"), *settings.losses]


def update_rule(settings: Settings) -> str:
    """The class that turns the losses into gradients."""
    built_in = used_codes(settings, "update") or ["pipeline.contracts.update:Update"]
    return settings.update or built_in[0]


def row_makers(settings: Settings) -> list[str]:
    """The functions that change the training rows. Each takes them, the settings and the seed."""
    return used_codes(settings, "rows")


def users_classes(settings: Settings) -> dict[str, str]:
    """The kind of each class that the settings name as `package.module:name`."""
    named = {settings.network: "network", settings.update or "": "update rule"}
    named |= dict.fromkeys(settings.losses, "loss")
    return {name: kind for name, kind in named.items() if is_code_name(name)}


def own_components(settings: Settings) -> dict[str, str]:
    """What is part of a run's name, by its revision or its source, each with its module."""
    if settings.made_elsewhere:
        return {"control/file": "pipeline.runs.made_elsewhere"}
    if settings.ensemble:
        return {"ensemble": "pipeline.runs.ensemble"}
    if settings.prior:
        return {"control/prior": "pipeline.evaluation.priors"}
    network = network_of(settings).base or settings.network
    codes = {f"network/{network}": NETWORKS[network].code} if network in NETWORKS else {}
    codes |= {name: x.code for name, x in used_components(settings).items()}
    codes |= {name: name for name in users_classes(settings)}
    return {name: code.partition(":")[0] for name, code in codes.items()}


def own_modules(settings: Settings) -> list[str]:
    """The modules that a run has beside those that all runs share."""
    head = ["pipeline.methods.cedo.margin_head"] * settings.margin.enabled
    return [*own_components(settings).values(), *head]
