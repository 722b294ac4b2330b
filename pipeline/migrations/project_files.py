"""Bringing dvc.yaml and the ignore files up to date, with the user's edits kept."""

from itertools import count
from pathlib import Path

from pipeline.console import say
from pipeline.migrations.carrying import replace_text
from pipeline.migrations.detecting import has_first_stages
from pipeline.store.digests import digest
from pipeline.tools.scaffold import shipped_texts

_FIRST_STAGES = "f555451587e4"
"""The digest of the first release's dvc.yaml."""
_HID_THE_README = "/data/"


def _add_lines(path: Path, shipped: str) -> None:
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    if path.name == ".gitignore":
        lines = ["/data/*" if line == _HID_THE_README else line for line in lines]
    lines += [line for line in shipped.splitlines() if line not in lines]
    replace_text(path, "\n".join(lines) + "\n")


def _keep_copy(path: Path, text: str) -> None:
    for number in count(1):
        copy = path.with_name(f"{path.name}.before-upgrade-{number}")
        if not copy.exists() or copy.read_text("utf-8") == text:
            replace_text(copy, text)
            say(f"Your edited {path.name} is kept as {copy.name}. Make your edits in the new one.")
            return


def upgrade_project_files(root: Path) -> None:
    """dvc.yaml comes last, since it shows that this is still to be done."""
    if not has_first_stages(root):
        return
    shipped, stages = shipped_texts(), root / "dvc.yaml"
    for name in (".gitignore", ".dvcignore", ".gitattributes"):
        _add_lines(root / name, shipped[name])
    if not (readme := root / "data" / "README.md").exists():
        replace_text(readme, shipped["data/README.md"])
    if digest(text := stages.read_text("utf-8")) != _FIRST_STAGES:
        _keep_copy(stages, text)
    replace_text(stages, shipped["dvc.yaml"])
