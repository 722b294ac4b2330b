"""Writes what the package knows of the shipped params.yaml: `python -m pipeline.planning.shipped`.

That is the sizes of its networks, and the values under its `methods`.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.config.loading import load_params
from pipeline.config.params import Params
from pipeline.planning import checks as idle_settings
from pipeline.planning import estimates as sizes
from pipeline.planning.checks import ShippedValues, stated
from pipeline.planning.estimates import Sizes
from pipeline.planning.plan import ProjectPlan, estimate_study


def _one_a_line(values: Mapping[str, object]) -> str:
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in values.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def with_values_of(params: Params, known: ShippedValues) -> ShippedValues:
    """Nothing is dropped, since a user's params.yaml may be an earlier release's."""
    known = known.model_copy(deep=True)
    for name, method in params.methods.items():
        for key, value in stated(method).items():
            values = known.values.setdefault(name, {}).setdefault(key, [])
            if value not in values:
                values.append(value)
    for profile in params.profiles.values():
        for name, scaled in profile.methods.items():
            known.scaled[name] = sorted({*known.scaled.get(name, ()), *stated(scaled)})
    return known


def write_values(params: Params) -> None:
    known = with_values_of(params, idle_settings.shipped())
    text = f'{{"values": {_one_a_line(known.values)}, "scaled": {_one_a_line(known.scaled)}}}\n'
    idle_settings.SHIPPED.write_text(text, encoding="utf-8")


def count_all(params: Params, known: Sizes) -> None:
    """Add to `known` every row of every profile, with those that only `only` brings in."""
    profiles = {
        name: x.model_copy(update={"leaves_out": []}) for name, x in params.profiles.items()
    }
    for name in profiles:
        whole = params.model_copy(update={"profile": name, "profiles": profiles, "only": []})
        with TemporaryDirectory() as empty:
            planned = ProjectPlan.of(whole, Path(empty))
        planned.sizes = known
        for study in planned.studies:
            estimate_study(planned, study)


def write_sizes(params: Params) -> None:
    count_all(params, known := Sizes())
    counted = {key: size.model_dump() for key, size in sorted(known.counted.items())}
    text = f'{{"format": 1, "sizes": {_one_a_line(counted)}}}\n'
    sizes.SHIPPED.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    shipped_params = load_params(Path("params.yaml"))
    write_values(shipped_params)
    write_sizes(shipped_params)
