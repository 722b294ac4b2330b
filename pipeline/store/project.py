"""Where a project keeps its files. dvc.yaml names the same paths."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pipeline.store.files import write_text

DEMO = "demo"
"""The profile whose reports git ignores altogether."""


@dataclass(frozen=True)
class Project:
    """The paths of one profile, under the folder that holds params.yaml.

    Attributes:
        private: The paths for what is made from a dataset that the user has not shared. Neither git
            nor `dvc push` takes anything from them.
    """

    profile: str
    root: Path = Path()
    private: bool = False

    def with_visibility(self, private: bool) -> "Project":
        return replace(self, private=private)

    @property
    def is_ignored(self) -> bool:
        """Whether git ignores its reports."""
        return self.private or self.profile == DEMO

    def hide_from_git(self) -> None:
        """Give each private folder a .gitignore, so that the project's does not matter."""
        for folder in (
            self.with_visibility(private=True).reports,
            self.with_visibility(private=True).derived,
            self.checked,
        ):
            if not (folder / ".gitignore").exists():
                write_text(folder / ".gitignore", "*\n", listed=False)

    # What the stages pass on.

    @property
    def data(self) -> Path:
        return self.root / "data" / self.profile

    @property
    def data_plan(self) -> Path:
        return self.data / "plan" / "data.json"

    @property
    def report_plan(self) -> Path:
        return self.data / "plan" / "report.json"

    def study_plan(self, study: str) -> Path:
        return self.data / "plan" / "studies" / f"{study}.json"

    def status(self, stage: str) -> Path:
        """Return the file that says what a stage could not make, and why."""
        return self.data / "status" / f"{stage}.json"

    def trained(self, study: str) -> Path:
        return self.data / "trained" / f"{study}.json"

    @cached_property
    def home(self) -> Path:
        """The project's real folder, even within `dvc exp run --temp`.

        That command works in a copy under .dvc/tmp/exps, and drops what git ignores.
        """
        root = self.root.resolve()
        copies = (folder for folder in root.parents if folder.parts[-3:] == (".dvc", "tmp", "exps"))
        return next((folder.parents[2] for folder in copies), root)

    @property
    def is_temporary(self) -> bool:
        return self.home != self.root.resolve()

    @property
    def database(self) -> Path:
        """MLflow's database."""
        return self.home / "mlruns" / "mlflow.db"

    @property
    def tracking_uri(self) -> str | None:
        """Another MLflow store for the runs on public data, such as a lab's server."""
        return os.environ.get("MLFLOW_TRACKING_URI")

    # Datasets, and what is made from them.

    @property
    def downloads(self) -> Path:
        """Real datasets, shared by every profile."""
        return self.root / "data" / "raw"

    @property
    def checked(self) -> Path:
        """The results of checking the user's files, so that unchanged ones are not read again."""
        return self.root / "data" / "checked"

    @property
    def sources(self) -> Path:
        """Where each source was last found, and what it held."""
        return self.data / "sources.json"

    @property
    def generated(self) -> Path:
        return self.data / "generated"

    @property
    def generated_list(self) -> Path:
        return self.data / "generated.json"

    @property
    def derived(self) -> Path:
        return self.data / "private" if self.private else self.data

    @property
    def prepared(self) -> Path:
        return self.derived / "prepared" / "tables"

    @property
    def cp_splits(self) -> Path:
        return self.derived / "prepared" / "cp_splits"

    @property
    def features(self) -> Path:
        return self.derived / "features"

    @property
    def pretrained(self) -> Path:
        return self.derived / "pretrained"

    def shared_weights(self, run: str) -> Path:
        """Return the path of the copy of a run's kept weights that `dvc push` sends."""
        return self.data / "weights" / f"{run}.safetensors"

    @property
    def stage_folders(self) -> list[Path]:
        """The folders whose content a stage, or DVC on its behalf, may replace."""
        names = ("plan", "status", "generated", "prepared", "features", "pretrained", "private")
        folders = [self.data / name for name in (*names, "trained", "weights")]
        folders += [self.reports / name for name in ("runs", "tables", "figures", "plots")]
        return [*folders, self.corrupted]

    # Results.

    @property
    def reports(self) -> Path:
        folder = self.root / "reports" / self.profile
        return folder / "private" if self.private and self.profile != DEMO else folder

    @property
    def records(self) -> Path:
        return self.reports / "runs"

    @property
    def pins(self) -> Path:
        return self.reports / "pins.json"

    @property
    def sizes(self) -> Path:
        return self.root / "data" / "sizes.json"

    @property
    def contents(self) -> Path:
        return self.reports / "contents.json"

    def pinned(self, dataset: str) -> Path:
        return self.reports / "datasets" / f"{dataset}.json"

    def record(self, run: str) -> Path:
        return self.records / f"{run}.json"

    def details(self, run: str) -> Path:
        return self.reports / "details" / f"{run}.json"

    def evidence(self, run: str) -> Path:
        return self.reports / "evidence" / f"{run}.json"

    def added_scores(self, run: str) -> Path:
        return self.reports / "added" / f"{run}.json"

    def robustness(self, run: str) -> Path:
        return self.reports / "robustness" / f"{run}.json"

    def audit(self, table: str) -> Path:
        return self.reports / "audits" / f"{table}.json"

    def timing(self, study: str, dataset: str) -> Path:
        return self.reports / "timings" / f"{study}.{dataset}.json"

    # The store.

    @property
    def store(self) -> Path:
        """Checkpoints and weights, which projects can share."""
        root = self.home if self.is_temporary else self.root
        return Path(os.environ.get("MEDVQA_STORE") or root / ".store")

    @property
    def corrupted(self) -> Path:
        """The features of corrupted test images."""
        return self.store / "corrupted"
