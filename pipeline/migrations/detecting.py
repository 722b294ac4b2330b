from pathlib import Path


def require_upgraded(root: Path) -> None:
    pass
