"""The `medvqa-repro` command."""

import atexit
import gc
import os
import sys
from pathlib import Path

import typer

from pipeline.cli import housekeeping, runs, scoring, stage_commands
from pipeline.errors import FULL_DISK, UserError, out_of_space
from pipeline.user_code import add_folder

app = typer.Typer(
    help="Reproduce OTAS and CEDO. `dvc repro` runs the stages in order.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for group in (housekeeping, runs, scoring, stage_commands):
    app.add_typer(group.app)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    gc.set_threshold(100_000)  # by default, collecting takes a sixth of a short stage
    atexit.register(gc.freeze)  # the last collection takes a second once PyTorch is loaded
    add_folder(Path())
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="medvqa-repro")
    except Exception as error:
        if not (isinstance(error, UserError | OSError) or out_of_space(error)):
            raise
        print(f"error: {FULL_DISK if out_of_space(error) else error}", file=sys.stderr)
        sys.exit(2)
