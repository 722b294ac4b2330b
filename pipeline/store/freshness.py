"""The one test of whether something that is stored is still up to date.

Each table, array of features, record, measurement and figure keeps `made_from`: a digest for each
of its inputs. What fails the test is made again, or shown as missing.
"""

from collections.abc import Mapping

MadeFrom = dict[str, str]
UNKNOWN = ""
"""The digest of an input that is not on this machine, and has never been pinned."""


def changed_inputs(made_from: Mapping[str, str], inputs: Mapping[str, str]) -> list[str]:
    """Those of today's `inputs` that the stored thing was not made from. None means fresh."""
    changed = []
    for name, current in inputs.items():
        stored = made_from.get(name)
        comparable = UNKNOWN not in (stored, current)
        if stored is None or (comparable and stored != current):
            changed.append(name)
    return changed


def is_fresh(made_from: Mapping[str, str], inputs: Mapping[str, str]) -> bool:
    return not changed_inputs(made_from, inputs)
