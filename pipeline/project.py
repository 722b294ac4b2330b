"""Where a project keeps its files. dvc.yaml names the same paths."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Project:
    """The paths of one profile, under the folder that holds params.yaml."""

    profile: str
    root: Path = Path()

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

    @property
    def downloads(self) -> Path:
        """Real datasets, shared by every profile."""
        return self.root / "data" / "raw"

    @property
    def generated(self) -> Path:
        return self.data / "generated"

    @property
    def generated_list(self) -> Path:
        return self.data / "generated.json"

    @property
    def stage_folders(self) -> list[Path]:
        """Those whose content a stage, or DVC on its behalf, may replace."""
        made = ("plan", "generated", "prepared", "features", "pretrained", "trained")
        reported = (self.reports / name for name in ("runs", "tables", "figures", "plots"))
        return [*(self.data / name for name in made), *reported, self.corrupted]

    @property
    def sources(self) -> Path:
        return self.data / "sources.json"

    @property
    def prepared(self) -> Path:
        return self.data / "prepared"

    @property
    def features(self) -> Path:
        return self.data / "features"

    @property
    def prepared_status(self) -> Path:
        return self.prepared / "status.json"

    @property
    def features_status(self) -> Path:
        return self.features / "status.json"

    def pretrained_weights(self, key: str) -> Path:
        return self.data / "pretrained" / f"{key}.safetensors"

    @property
    def pretrained_status(self) -> Path:
        return self.data / "pretrained" / "status.json"

    @property
    def measured(self) -> Path:
        return self.data / "measured.json"

    @property
    def robustness_status(self) -> Path:
        return self.data / "robustness.json"

    def trained(self, study: str) -> Path:
        return self.data / "trained" / f"{study}.json"

    @property
    def reports(self) -> Path:
        return self.root / "reports" / self.profile

    @property
    def records(self) -> Path:
        return self.reports / "runs"

    def details(self, run: str) -> Path:
        return self.reports / "details" / f"{run}.json"

    def pinned(self, dataset: str) -> Path:
        return self.reports / "datasets" / f"{dataset}.json"

    def checked(self, dataset: str) -> Path:
        return self.root / "data" / "checked" / f"{dataset}.json"

    def evidence(self, run: str) -> Path:
        return self.reports / "evidence" / f"{run}.json"

    def added_scores(self, run: str) -> Path:
        return self.reports / "added" / f"{run}.json"

    def swept(self, run: str) -> Path:
        return self.reports / "robustness" / f"{run}.json"

    def audit(self, table: str) -> Path:
        return self.reports / "audits" / f"{table}.json"

    def timing(self, study: str, dataset: str) -> Path:
        return self.reports / "timings" / f"{study}.{dataset}.json"

    @property
    def store(self) -> Path:
        """Checkpoints and weights, which worktrees can share."""
        return Path(os.environ.get("MEDVQA_STORE") or self.root / ".store")

    @property
    def corrupted(self) -> Path:
        """The features of corrupted test images."""
        return self.store / "corrupted"
