"""A row's settings: its method's, then the profile's, the study's and its own."""

from collections.abc import Iterator
from typing import Any

from pipeline.config.params import Params, Profile, Row, Study
from pipeline.config.registry import NETWORKS, SWITCHES
from pipeline.config.settings import Settings
from pipeline.errors import UserError, unknown


def _merged(base: dict[str, Any], layer: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merged(base.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in layer.items()
    }


def lineage(params: Params, method: str) -> list[str]:
    """The methods that `method` extends, from the most basic to itself."""
    chain: list[str] = []
    name: str | None = method
    while name is not None:
        if name not in params.methods:
            raise UserError(unknown("method", name, params.methods))
        if name in chain:
            raise UserError(f"the method '{name}' extends itself")
        chain.insert(0, name)
        name = params.methods[name].extends
    return chain


def _conflicts(settings: Settings) -> Iterator[str]:
    """Settings that are each valid, but cannot work together."""
    if settings.network not in NETWORKS:
        yield unknown("network", settings.network, NETWORKS)
        return
    network = NETWORKS[settings.network]
    for switch in SWITCHES:
        if getattr(settings, switch).enabled and switch not in network.switches:
            yield f"the network '{settings.network}' does not support `{switch}`"
    if settings.dlr.enabled and not settings.contrastive.enabled:
        yield "`dlr` reweights the contrastive loss, so it needs `contrastive: true`"
    if network.boxes:
        for name in ("coattention", "trunk"):
            if settings.width % (heads := getattr(settings, name).heads):
                yield f"width {settings.width} is not a multiple of {name}.heads, {heads}"
        if settings.text.length > (cells := settings.features.grid**2):
            yield f"each word is paired with an image cell, so text.length must not exceed {cells}"


def row_settings(params: Params, profile: Profile, study: Study, row: Row) -> Settings:
    method = row.method or study.method
    if method is None:
        raise UserError("it has no `method`, and neither has its study")
    chain = lineage(params, method)
    layers: list[Settings] = [params.methods[name] for name in chain]
    layers += [profile.methods[name] for name in chain if name in profile.methods]
    values: dict[str, Any] = {}
    for layer in [*layers, study.settings, row]:
        values = _merged(
            values, layer.model_dump(exclude_unset=True, exclude={"extends", "method"})
        )
    settings = Settings.model_validate(values)
    if settings.prior:  # no other setting bears on it
        return Settings(prior=settings.prior, cp_split=settings.cp_split)
    if conflicts := list(_conflicts(settings)):
        raise UserError("; ".join(conflicts))
    return settings
