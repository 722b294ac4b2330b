"""`make probes`: store the probes of raised revisions, and accept a refactor."""

import os
import sys
import tempfile
from pathlib import Path

from probes.lab import Lab
from probes.verdict import STORED, Refused, accept_source, measure, store

os.environ.pop("MEDVQA_STORE", None)
with tempfile.TemporaryDirectory() as folder:
    lab = Lab(Path(folder))
    try:
        store(lab, measure(lab, lab.probes))
    except Refused as refusal:
        sys.exit(str(refusal))
accept_source()
print(f"Stored {STORED.name}, and accepted the source.")
