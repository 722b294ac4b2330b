"""The settings that a run reads. Changing any other changes nothing in its result."""

from collections.abc import Iterator
from dataclasses import replace

from pipeline.config.base import flat
from pipeline.config.components import NetworkEntry, Reads
from pipeline.config.registry import NETWORKS, network_of, used_components
from pipeline.config.settings import Settings

KEYS = tuple(flat(Settings().model_dump()))
"""All but those under `options`, which are checked against the classes that take them."""


def _keys(reads: Reads, settings: Settings) -> Iterator[str]:
    return iter(reads(settings) if callable(reads) else reads)


def _network_reads(network: NetworkEntry, settings: Settings) -> Iterator[str]:
    if network.reads is None:
        yield from (key for key in KEYS if key != "text.vectors" or "words" in network.parts)
        return
    yield from _keys(network.reads, settings)
    if network.base:
        yield from _network_reads(replace(NETWORKS[network.base], base=None), settings)


def _loop_reads(network: NetworkEntry, settings: Settings) -> Iterator[str]:
    yield from ("network", "losses", "update", "blind", "text.length", "ensemble")
    yield from (key for key in KEYS if key.startswith("train.") and key != "train.encoder_rate")
    yield from ("answers.soft", "answers.least_rows", "answers.mismatched")
    yield from ("answers.classes", "answers.as_typed")
    yield from (f"{name}.enabled" for name in (*network.switches, "contrastive", "dlr"))
    yield from ["margin.enabled"] * network.margin + ["boxes"] * network.boxes
    if "mevf" in network.parts:
        yield from ("features.size", "features.window")
    elif settings.features.regions:
        yield "features.regions"
    else:
        of_copies = ("features.augment.shrink", "features.augment.gamma")
        idle = () if settings.features.augment.copies else of_copies
        yield from (key for key in KEYS if key.startswith("features.") and key not in idle)
        yield from ["train.encoder_rate"] * bool(settings.features.finetune)
    if not settings.text.encoder:
        yield from ["text.tokenizer"] + ["text.pieces"] * (settings.text.tokenizer == "wordpiece")


def read_keys(settings: Settings, built: bool = False) -> list[str]:
    """`built` says that the dataset goes through the CP builder."""
    settings = settings.single
    read = {next((x for x in ("made_elsewhere", "ensemble") if getattr(settings, x)), "prior")}
    if settings.trained:
        network = network_of(settings)
        read |= {*_loop_reads(network, settings), *_network_reads(network, settings)}
        for component in used_components(settings).values():
            read |= {*_keys(component.reads, settings)}
    return [
        key
        for key in KEYS
        if (built if key.startswith("cp_split.") else read & {key, key.partition(".")[0]})
    ]
