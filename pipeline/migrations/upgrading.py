"""`medvqa-repro upgrade`. Each step writes the new file before it removes the old one."""

from pathlib import Path

from pipeline.config.loading import load_params
from pipeline.migrations.carrying import adopt
from pipeline.migrations.measurements import carry_audits, carry_timings
from pipeline.migrations.pinning import carry_pins
from pipeline.migrations.placing import Placer
from pipeline.migrations.renaming import Renamed, Renaming
from pipeline.user_code import add_folder


def upgrade_project(root: Path) -> None:
    params = load_params(root / "params.yaml")
    add_folder(root)
    for profile in ("cpu", "paper"):
        placer = Placer(params.model_copy(update={"profile": profile}), root)
        carry_pins(placer)
        renaming = Renaming(placer, Renamed.of(placer.project))
        renaming.run()
        carry_timings(placer, renaming.renamed.runs)
        carry_audits(placer)
        placer.inputs.save()
        print(profile, renaming.placed, renaming.stale, renaming.left)
        for path in list(placer.project.reports.rglob("*")):
            adopt(path)
    adopt(root / "reports/index.html"), adopt(root / "reports/README.md")
