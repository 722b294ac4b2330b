"""`make probes`: store the probes of raised revisions."""

import os
import sys
import tempfile
from pathlib import Path

from probes.lab import Lab
from probes.verdict import STORED, Refused, measure, store

os.environ.pop("MEDVQA_STORE", None)
with tempfile.TemporaryDirectory() as folder:
    lab = Lab(Path(folder))
    try:
        store(lab, measure(lab, lab.probes))
    except Refused as refusal:
        sys.exit(str(refusal))
print(f"Stored {STORED.name}.")
