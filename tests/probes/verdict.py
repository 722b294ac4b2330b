"""Comparing probes with what is stored, and finding the revision to raise."""

import json
from pathlib import Path

import numpy as np

from pipeline.config.registry import METHODS, all_revisions, component_files
from pipeline.store.fingerprints import ACCEPTED, PACKAGE, file_hashes

STORED = Path(__file__).with_name("stored.json")
RELATIVE, ABSOLUTE = 2e-3, 2e-4  # other instruction sets stay well inside these
NORMS = 2e-2  # MFB's signed square root is steep near 0, and magnifies rounding in its gradient
OTHER_ANSWERS = 0.1  # rounding can decide a near tie
UPSTREAM = ("generator", "reader", "encoder", "tokenizer", "metrics", "pretraining", "loop")


class Refused(Exception):
    pass


def revisions():
    return dict(sorted(all_revisions().items()))


def _file(component):
    for folder, spec in METHODS.items():
        names = [part.name for part in spec.components]
        names += [f"network/{network.name}" for network in spec.networks]
        names += [network.pretraining.name for network in spec.networks if network.pretraining]
        if component in names:
            return f"{folder.replace('.', '/')}/spec.py"
    return "pipeline/config/revisions.py"


def same(stored, found, relative):
    if isinstance(stored, str) or found is None:
        return stored == found
    if np.shape(stored) != np.shape(found):
        return False
    if np.asarray(stored).dtype.kind == "U":
        return np.mean(np.array(stored) != np.array(found)) <= OTHER_ANSWERS
    return np.allclose(found, stored, relative, ABSOLUTE)


def changes(stored, found):
    """Only stored values count, so a new column, metric or setting is no change."""
    return [
        key
        for key, value in stored.items()
        if not same(value, found.get(key), NORMS if key == "gradient norms" else RELATIVE)
    ]


def measure(lab, names):
    """A probe that crashes has changed too, and may do so because of another component."""
    found = {}
    for name in names:
        try:
            found[name] = lab.measure(name)
        except Exception as error:
            found[name] = {"crash": repr(error)}
    return found


def _kind(name):
    return name.partition(":")[0].partition("/")[0]


def _broken_throughout(probes, changed):
    """Those whose every probe changed or, before the loop, a direct one did. Earliest first."""
    behaviours = {name: x for name, x in probes.items() if not name.endswith(": defaults")}
    users = {}
    for name, through in behaviours.items():
        for component in through:
            users.setdefault(component, set()).add(name)
    owners = {through[0] for through in behaviours.values()}
    broken = {x for x in owners if users[x] <= set(changed)}
    broken |= {x for x in owners if x in changed and _kind(x) in UPSTREAM and x != "loop"}

    def rank(component):
        kind = _kind(component)
        place = UPSTREAM.index(kind) if kind in UPSTREAM else len(UPSTREAM)
        return place, -len(users[component]), component

    return sorted(broken, key=rank)


def culprits(stored, found):
    """Each component to raise, with the changed probes that it explains.

    A probe that only adds parts to a simpler one, which changed too, is laid to the same component.
    Any other is laid to the first that it passes through which is broken throughout, or to its own.
    """
    probes = {name: stored["probes"][name]["through"] for name in found if name in stored["probes"]}
    differences = {name: changes(stored["probes"][name]["values"], found[name]) for name in probes}
    changed = [name for name in probes if differences[name]]
    broken = _broken_throughout(probes, changed)
    parts = {name: {x for x in probes[name] if _kind(x) not in UPSTREAM} for name in changed}

    culprit, blamed = {}, {}
    for name in sorted(changed, key=lambda name: len(parts[name])):
        simpler = [x for x in culprit if parts[x] < parts[name] and not x.endswith(": defaults")]
        suspects = [*(culprit[x] for x in simpler), *broken, probes[name][0]]
        culprit[name] = next(x for x in suspects if x in probes[name])
        cause = found[name].get("crash") or ", ".join(differences[name][:3])
        blamed.setdefault(culprit[name], {})[name] = cause
    return blamed


def advice(blamed):
    return "\n".join(
        f"The behaviour of '{component}' changed. If that is meant, raise its revision in "
        f"{_file(component)} to {revisions()[component] + 1}, and run `make probes`. "
        f"Seen in: {'; '.join(f'{name} ({cause})' for name, cause in list(probes.items())[:3])}"
        for component, probes in blamed.items()
    )


def read(path=STORED):
    return json.loads(path.read_bytes())


def _short(value):
    if isinstance(value, list):
        return [_short(x) for x in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def store(lab, found, path=STORED):
    """Store new probes and values, and the changed ones that pass through a raised revision."""
    stored = read(path)
    raised = {name for name, x in revisions().items() if x > stored["revisions"].get(name, 0)}
    free = {name for name in found if raised & set(lab.through(name))}
    if blamed := culprits(stored, {name: found[name] for name in found.keys() - free}):
        raise Refused(advice(blamed))
    if crashed := [f"{name}: {x['crash']}" for name, x in found.items() if "crash" in x]:
        raise Refused("\n".join(crashed))
    probes = dict(stored["probes"])
    for name, values in found.items():
        old = probes.get(name, {}).get("values", {})
        values = {key: _short(x) for key, x in values.items()}
        kept = values if changes(old, values) else values | old
        probes[name] = {"through": lab.through(name), "values": kept}
    probes = {name: probes[name] for name in lab.probes if name in probes}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(x)}" for name, x in probes.items())
    path.write_text(f'{{"revisions": {json.dumps(revisions())},\n"probes": {{\n{lines}\n}}}}\n')


def source_of_revisions():
    """What `ACCEPTED` must hold."""
    behind = {name: component_files(name) for name in revisions()}
    folders = (PACKAGE / name for name in ("methods", "layers", "losses"))
    files = {path.relative_to(PACKAGE).as_posix() for x in folders for path in x.rglob("*.py")}
    return {
        "files": {x: file_hashes(x) for x in sorted(files.union(*behind.values()))},
        "behind": behind,
    }


def accept_source():
    """Let today's source stand for the revisions, so that a refactor retrains nothing."""
    sections = [
        f'"{name}": {{\n'
        + ",\n".join(f'"{key}": {json.dumps(x)}' for key, x in values.items())
        + "\n}"
        for name, values in source_of_revisions().items()
    ]
    ACCEPTED.write_text("{" + ",\n".join(sections) + "}\n")
