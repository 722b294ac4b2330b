"""What the fork server imports, once for all its workers."""

import gc
import importlib

# Searching PyTorch's objects for garbage would nearly double the server's time. Frozen, they are
# passed over in each worker too, and when the server ends.
gc.disable()
try:
    importlib.import_module("pipeline.runs.worker")
    importlib.import_module("torch._dynamo")  # which an optimiser imports
finally:
    gc.freeze()
    gc.enable()
