"""The networks and components that settings can choose, gathered from the methods' folders."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

from pipeline.config import revisions
from pipeline.config.common import Common
from pipeline.config.specs import Component, MethodSpec, NetworkSpec, Part
from pipeline.errors import UserError, unknown
from pipeline.store.digests import digest
from pipeline.store.fingerprints import (
    PACKAGE,
    accepted,
    edited_files,
    files_behind,
    files_behind_code,
    files_read,
    source_hashes,
)
from pipeline.user_code import is_code_name, load

FOLDERS = (  # a run's losses add up in this order, which bears on their rounding
    "pipeline.losses",
    "pipeline.methods.beyond",
    "pipeline.methods.otas",
    "pipeline.methods.cedo",
    "pipeline.methods.surgical",
    "pipeline.methods.radiology",
)
METHODS: dict[str, MethodSpec] = {name: import_module(f"{name}.spec").SPEC for name in FOLDERS}
NETWORKS = {network.name: network for spec in METHODS.values() for network in spec.networks}
COMPONENTS = {part.name: part for spec in METHODS.values() for part in spec.components}


def all_revisions() -> dict[str, int]:
    found = revisions.NAMING | revisions.SHARED
    found |= {name: component.revision for name, component in COMPONENTS.items()}
    for name, network in NETWORKS.items():
        found[f"network/{name}"] = network.revision
        if network.pretraining:
            found[network.pretraining.name] = network.pretraining.revision
    return found


def component_files(name: str) -> list[str]:
    """The package's files that a revision stands for. A method's code is imported for this."""
    if name in revisions.FILES:
        paths = (path for pattern in revisions.FILES[name] for path in PACKAGE.glob(pattern))
        return sorted(path.relative_to(PACKAGE).as_posix() for path in paths)
    pretrainings = {x.pretraining.name: x.pretraining for x in NETWORKS.values() if x.pretraining}
    networks = {f"network/{name}": network for name, network in NETWORKS.items()}
    specs: dict[str, Any] = {**COMPONENTS, **pretrainings, **networks}
    return files_behind_code(specs[name].code())


@cache
def edits_to(name: str) -> dict[str, str]:
    """The digest of each edited file behind a revision. `edits_to.cache_clear()` looks again."""
    files = accepted()["behind"].get(name)
    if files is None or name in revisions.FILES:
        return edited_files(component_files(name))
    return edited_files(files) and edited_files(files_behind(files))  # it may import more now


def revisions_of(components: Iterable[str]) -> dict[str, str]:
    """Each one's number, followed by a digest of any edits to its files."""
    numbers = all_revisions()
    return {
        f"revision/{name}": f"{numbers[name]}+{digest(edits)}"
        if (edits := edits_to(name))
        else str(numbers[name])
        for name in components
    }


def code_of(settings: Common, file_digest: Callable[[str], str]) -> dict[str, str]:
    """The code that is part of a run's name, with the files that the user's classes read."""
    code = revisions_of(naming_components(settings))
    for name, kind in users_classes(settings).items():
        code |= source_hashes(name, kind)
        if contents := [*filter(None, map(file_digest, files_read(name, kind, settings.options)))]:
            code[f"a file of {name}"] = digest(contents)
    return code


def _built_in_base(users_class: type) -> NetworkSpec | None:
    inherited = [base for base in users_class.__mro__ if base.__module__.startswith(FOLDERS)]
    for base in inherited:
        for network in NETWORKS.values():
            if network.code() is base:
                return network
    return None


def _users_network(name: str) -> NetworkSpec:
    """It has the name and the abilities of a built-in network among its bases, if there is one."""
    users_class = load(name, "network")
    code: Callable[[], Any] = partial(load, name, "network")
    if base := _built_in_base(users_class):
        return replace(base, code=code, boxes=base.boxes or users_class.boxes)
    definitions = sum("modalities" in vars(base) for base in users_class.__mro__)
    return NetworkSpec(name, code, Part, boxes=users_class.boxes, modalities=definitions > 1)


def network_of(settings: Common) -> NetworkSpec:
    """A user's class is imported for this."""
    if is_code_name(settings.network):
        return _users_network(settings.network)
    if settings.network not in NETWORKS:
        raise UserError(unknown("network", settings.network, NETWORKS))
    return NETWORKS[settings.network]


def possible_components(network: NetworkSpec) -> list[Component[Any]]:
    listed = {component.name for component in network.components}
    return [x for x in COMPONENTS.values() if x.name in listed or x.fits(network)]


def used_components(settings: Common) -> list[Component[Any]]:
    """The built-in ones. The one loss on the answer comes first, and a method's own wins."""
    network = network_of(settings)
    used = [x for x in possible_components(network) if x.used(x.settings.of(settings))]
    on_answer = [x for x in used if x.answers]
    methods_own = [x for x in on_answer if not x.fits(network)]
    return [(methods_own or on_answer)[0], *(x for x in used if not x.answers)]


def used_of_kind(settings: Common, kind: str) -> list[Component[Any]]:
    return [x for x in used_components(settings) if x.name.startswith(f"{kind}/")]


def uses(settings: Common, component: str) -> bool:
    return settings.trained and any(x.name == component for x in used_components(settings))


def needs_wide_joint(settings: Common) -> bool:
    """Whether one of the run's components takes the fused feature to be `width` wide."""
    network = network_of(settings)
    narrow = replace(network, wide_joint=False)
    return any(x.fits(network) and not x.fits(narrow) for x in used_components(settings))


def parts_of(settings: Common) -> list[Part]:
    """The network's settings, then those of its pre-training and of each component.

    A component that is turned off is among them, since the run reads its switch.
    """
    network = network_of(settings)
    kinds = [network.settings]
    if network.pretraining:
        kinds.append(network.pretraining.settings)
    kinds.append(used_components(settings)[0].settings)
    kinds += [x.settings for x in possible_components(network) if not x.answers]
    return [kind.of(settings) for kind in kinds]


def pretrained_models(settings: Common) -> list[str]:
    """Every model that the run loads from the hub or from a folder."""
    if not settings.trained:
        return [settings.model] if settings.model and not settings.endpoint else []
    names = settings.features.models
    if settings.text.encoder:
        names.append(settings.text.encoder)
    return names + network_of(settings).settings.of(settings).pretrained_models()


def users_classes(settings: Common) -> dict[str, str]:
    """The kind of each class that the settings name as `package.module:name`."""
    named = {settings.network: "network", settings.update or "": "update rule"}
    named |= dict.fromkeys(settings.losses, "loss")
    return {name: kind for name, kind in named.items() if is_code_name(name)}


Function = TypeVar("Function", bound=Callable[..., Any])


def cache_built_in(function: Function) -> Function:
    """Cache a function of settings, unless they name a user's class, which may be edited."""
    cached = cache(function)

    @wraps(function)
    def call(settings: Common, *arguments: Any, **named: Any) -> Any:
        chosen = function if users_classes(settings) else cached
        return chosen(settings, *arguments, **named)

    return cast("Function", call)


@cache_built_in
def naming_components(settings: Common) -> tuple[str, ...]:
    """The built-in components whose revisions are part of a run's name."""
    if settings.made_elsewhere:
        return ("control/file",)
    if settings.model:
        return ("generative",)
    if settings.ensemble:
        return ("ensemble",)
    if settings.prior:
        return ("control/prior",)
    network = network_of(settings)
    names = [f"network/{network.name}"] if network.name in NETWORKS else []
    if network.pretraining:
        names.append(network.pretraining.name)
    return (*names, *(component.name for component in used_components(settings)))
