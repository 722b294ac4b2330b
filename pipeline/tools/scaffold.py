"""A new project folder, from an installed package."""

import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.store.files import write_text

SHIPPED = ("params.yaml", "dvc.yaml", ".dvcignore", ".gitignore", ".gitattributes")
DATA_README = (
    "Put your own datasets here. The pipeline keeps downloads, tables and features here too. "
    "Git ignores all of it.\n"
)
_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"


def _shipped(name: str) -> Path:
    """In a checkout these lie beside the package; a wheel installs them under share/."""
    for file in metadata.files("medvqa-repro") or ():
        if file.parts[-3:] == ("share", "medvqa-repro", name) and Path(str(file.locate())).exists():
            return Path(str(file.locate()))
    beside = Path(__file__).parents[2]
    targeted = beside / "share" / "medvqa-repro" / name  # where `pip install --target` puts them
    return targeted if targeted.exists() else beside / name


def shipped_texts() -> dict[str, str]:
    """A new project's files, by their paths."""
    texts = {name: _shipped(name).read_text("utf-8") for name in SHIPPED}
    return texts | {"data/README.md": DATA_README}


def init_project(folder: Path) -> None:
    """Files that exist are left as they are. Without git, DVC is told not to look for it."""
    git = shutil.which("git")
    texts = shipped_texts()
    texts[".dvc/config"] = _CONFIG if git else f"{_CONFIG}    no_scm = true\n"
    texts[".dvc/.gitignore"] = "/config.local\n/tmp\n/cache\n"
    for name, text in texts.items():
        if not (folder / name).exists():
            write_text(folder / name, text, listed=False)
        elif (folder / name).read_bytes() != text.encode():
            say(f"Kept your {folder / name}, which differs from this version's.")
    if git and not (folder / ".git").exists():
        subprocess.run([git, "init", "--quiet"], cwd=folder, check=False)
    from pipeline.features.corruptions import library

    try:
        library()
    except UserError as error:
        say(f"One step is left before the robustness trial can run: {error}")
    say(f"The project is ready. With this environment active, run `dvc repro` in {folder}.")
