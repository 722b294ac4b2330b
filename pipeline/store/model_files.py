"""The files of a pretrained model: in a folder of the user's, or in the hub's cache.

Models are always loaded from such a folder, so that what is loaded is what was hashed.
"""

from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from pipeline.errors import Unavailable
from pipeline.store.digests import files_digest

_SETTINGS = (
    *("config.json", "preprocessor_config.json", "open_clip_config.json"),
    *("tokenizer.json", "tokenizer_config.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "*.model"),
)
_OF_A_CHAT = (
    *("chat_template.*", "processor_config.json", "generation_config.json"),
    *("special_tokens_map.json", "added_tokens.json"),
)
_WEIGHTS = ("model.safetensors*", "model-*.safetensors", "open_clip_model.safetensors")
_PYTORCH_WEIGHTS = ("pytorch_model*.bin*", "open_clip_pytorch_model.bin")
_CONFIGS = ("config.json", "open_clip_config.json")  # every model has one of them
HUB_SECONDS = 5


def is_local(name: str, root: Path = Path()) -> bool:
    return (root / Path(name).expanduser()).is_dir()


def _among(names: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    return sorted(name for name in names if any(fnmatch(name, pattern) for pattern in patterns))


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [folder / name for name in _among((path.name for path in folder.iterdir()), patterns)]


def _settings(names: list[str]) -> list[str]:
    """A model that chats about images needs more files than an encoder."""
    chats = _among(names, ("chat_template.*",)) and _among(names, ("*processor_config.json",))
    return _among(names, _SETTINGS + _OF_A_CHAT if chats else _SETTINGS)


def model_digest(folder: Path) -> str:
    """Return a digest of a model's settings and weights, which may have any usual name."""
    weights = _matching(folder, ("*.safetensors",)) or _matching(folder, ("*.bin", "*.pth", "*.pt"))
    return files_digest(
        [*(folder / x for x in _settings([path.name for path in folder.iterdir()])), *weights],
        folder,
    )


def _download(name: str) -> Path:
    """Download file by file, since the hub's mirrors do not list the tree for a snapshot."""
    from huggingface_hub import hf_hub_download, model_info

    try:
        listed = [file.rfilename for file in model_info(name).siblings or ()]
    except Exception:  # the hub and its HTTP client share no base class
        if folder := cached_folder(name):
            return folder
        raise
    files = [file for file in listed if "/" not in file]
    weights = _among(files, _WEIGHTS) or _among(files, _PYTORCH_WEIGHTS)
    if not weights:
        raise Unavailable(f"'{name}' has no weights under a usual name, such as model.safetensors")
    # The weights come last, so that a cached folder which has them has its settings too.
    paths = [hf_hub_download(name, file) for file in (*_settings(files), *weights)]
    return Path(paths[-1]).parent


def fetch_model(name: str) -> Path:
    """Return the folder of the hub's newest revision or, without a network, of the cached one."""
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    try:
        return _download(name)
    except Unavailable:
        raise
    except Exception as error:  # the hub and its HTTP client share no base class
        raise Unavailable(
            f"'{name}' is no folder here, and could not be fetched ({type(error).__name__}). "
            "Connect to huggingface.co, or name a folder with a copy of it"
        ) from None


def cached_folder(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # it is no name on the hub
        for config in _CONFIGS:
            if isinstance(path := try_to_load_from_cache(name, config), str):
                folder = Path(path).parent
                return folder if _matching(folder, (*_WEIGHTS, *_PYTORCH_WEIGHTS)) else None
    return None


def model_folder(name: str) -> Path:
    """Return the model's folder. The network is used only for a model that the cache lacks."""
    if is_local(name):
        return Path(name).expanduser()
    return cached_folder(name) or fetch_model(name)


def has_digest(name: str, content: str) -> bool:
    """Return whether the model has this digest, after fetching any files that the cache lacks."""
    if model_digest(model_folder(name)) == content:
        return True
    return not is_local(name) and model_digest(fetch_model(name)) == content


def newest_commit(name: str) -> str | None:
    """Return the commit that the hub serves the files from or, without a network, the cached one.

    A cached folder is named by that commit. A mirror's `model_info` may name another.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    with suppress(Exception):  # the hub and its HTTP client share no base class
        for config in _CONFIGS:
            with suppress(EntryNotFoundError):
                url = hf_hub_url(name, config)
                return get_hf_file_metadata(url, timeout=HUB_SECONDS).commit_hash
    folder = cached_folder(name)
    return folder.name if folder else None
