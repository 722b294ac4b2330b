"""Datasets on Hugging Face, and folders that are laid out like them."""

import re
from pathlib import Path
from typing import Any

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.table import SPLIT_WORDS
from pipeline.datasets.user.file_formats import FORMATS
from pipeline.errors import UserError

_HUB, _CARD = "hf://datasets/", "README.md"


def hub_name(path: str, root: Path = Path()) -> str | None:
    """`owner/name` is the hub's only if it cannot be a mistyped path."""
    if path.startswith(_HUB):
        return path.removeprefix(_HUB)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path):
        return None
    is_path = Path(path).suffix.lower() in FORMATS or (root / path).parent.exists()
    return None if is_path else path


def located(path: str, root: Path = Path(), download: bool = True) -> str:
    """The path from `root`, or the folder in which the hub's client keeps a dataset's shards."""
    if (name := hub_name(path, root)) is None:
        return str(root / Path(path).expanduser())
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(
            name,
            repo_type="dataset",
            allow_patterns=["*.parquet", _CARD],
            local_files_only=not download,
        )
    except Exception as error:  # the hub and its HTTP client share no base class
        raise UserError(
            f"{path} is no file here, and could not be fetched from Hugging Face as a dataset "
            f"({type(error).__name__})."
        ) from None


def _patterns(data_files: Any) -> list[str]:
    if isinstance(data_files, dict):
        return _patterns(data_files.get("path", list(data_files.values())))
    if isinstance(data_files, list):
        return [pattern for item in data_files for pattern in _patterns(item)]
    return [data_files] if isinstance(data_files, str) else []


def _stated_configs(folder: Path, shards: list[Path]) -> tuple[dict[str, list[Path]], str]:
    """Those of the dataset's card, and the name of its default."""
    from huggingface_hub import metadata_load

    configs, default = {}, "default"
    try:
        card = metadata_load(folder / _CARD) if (folder / _CARD).is_file() else None
        for config in (card or {}).get("configs") or ():
            name = str(config["config_name"])
            whole_folder = f"{config.get('data_dir', '.')}/**"
            patterns = _patterns(config.get("data_files")) or [whole_folder]
            named = {path for x in patterns for path in folder.glob(re.sub(r"\*\*$", "**/*", x))}
            configs[name] = [shard for shard in shards if shard in named]
            if config.get("default"):
                default = name
    except Exception as error:  # YAML's errors, and those of a card in another shape
        raise UserError(f"{folder / _CARD} has no readable list of configs ({error}).") from None
    return {name: found for name, found in configs.items() if found}, default


def _configs_by_folder(folder: Path, shards: list[Path]) -> dict[str, list[Path]]:
    configs: dict[str, list[Path]] = {}
    for shard in shards:
        folders = shard.parent.relative_to(folder).parts
        kept = [x for x in folders if not SPLIT_WORDS.keys() & re.findall("[a-z]+", x.lower())]
        if kept[:1] == ["data"]:
            del kept[0]
        configs.setdefault("/".join(kept) or "default", []).append(shard)
    return configs


def config_shards(folder: Path, shards: list[Path], file: TableFile) -> list[Path]:
    """Those of one config. Two configs may split the same images differently."""
    configs, default = _stated_configs(folder, shards)
    configs = configs or _configs_by_folder(folder, shards)
    if file.config is None and len(configs) == 1:
        return next(iter(configs.values()))
    if (name := file.config or default) not in configs:
        how = file.hint("config", next(iter(configs)))
        raise UserError(f"{file.label} has the configs {', '.join(configs)}; name one {how}.")
    return configs[name]
