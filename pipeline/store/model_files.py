"""The files of a pretrained model: in a folder of the user's, or in the hub's cache.

Models are always loaded from such a folder, so that what is loaded is what was hashed.
"""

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
_WEIGHTS = ("model.safetensors*", "model-*.safetensors", "open_clip_model.safetensors")
_PYTORCH_WEIGHTS = ("pytorch_model*.bin*", "open_clip_pytorch_model.bin")
HUB_SECONDS = 5


def is_local(name: str, root: Path = Path()) -> bool:
    return (root / Path(name).expanduser()).is_dir()


def _matching(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [x for x in folder.iterdir() if any(fnmatch(x.name, pattern) for pattern in patterns)]


def model_digest(folder: Path) -> str:
    """Of its settings and its weights. A folder may hold weights under any usual name."""
    weights = _matching(folder, ("*.safetensors",)) or _matching(folder, ("*.bin", "*.pth", "*.pt"))
    return files_digest([*_matching(folder, _SETTINGS), *weights], folder)


def _snapshot(name: str, offline: bool) -> Path:
    from huggingface_hub import snapshot_download

    for weights in (_WEIGHTS, _PYTORCH_WEIGHTS):
        patterns = [*_SETTINGS, *weights]
        folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=offline))
        if _matching(folder, weights):
            return folder
    raise FileNotFoundError(name)


def fetch_model(name: str) -> Path:
    """The hub's newest revision or, without a network, the one in its cache."""
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    try:
        return _snapshot(name, offline=False)
    except Exception as error:  # the hub and its HTTP client share no base class
        raise Unavailable(
            f"'{name}' is no folder here, and could not be fetched ({type(error).__name__}). "
            "Connect to huggingface.co, or name a folder with a copy of it"
        ) from None


def cached_folder(name: str) -> Path | None:
    with suppress(Exception):  # the hub and its HTTP client share no base class
        folder = _snapshot(name, offline=True)
        return folder if _matching(folder, _SETTINGS) else None
    return None


def model_folder(name: str) -> Path:
    """The network is used only for a model that the cache lacks."""
    if is_local(name):
        return Path(name).expanduser()
    return cached_folder(name) or fetch_model(name)


def newest_commit(name: str) -> str | None:
    """On the hub or, without a network, in its cache. A cached folder is named by its commit."""
    from huggingface_hub import model_info

    with suppress(Exception):  # the hub and its HTTP client share no base class
        return model_info(name, timeout=HUB_SECONDS).sha
    folder = cached_folder(name)
    return folder.name if folder else None
