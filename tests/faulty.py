"""Runs stages with a fault, each in a fork so that the imports are paid once.

Arguments are `FAULT:stage`. `kill` sends SIGKILL just as the stage would put its first file in
place (for `train`, as soon as a run has a checkpoint); `full` lets no file grow past 40 bytes.
"""

import importlib
import json
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
import traceback
from pathlib import Path


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_a_checkpoint():
    while not any(Path(".store").glob("*/checkpoint.safetensors")):
        time.sleep(0.001)
    die()


def run(fault, arguments):
    from pipeline import cli
    from pipeline.measurement.robustness import corrupted_images as images
    from pipeline.runs import local

    # Plain forks, since a fork server would import PyTorch again in every step.
    local.process_context = images.process_context = lambda: multiprocessing.get_context("fork")
    if fault == "kill" and arguments[0] == "train":
        threading.Thread(target=die_at_a_checkpoint, daemon=True).start()
    elif fault == "kill":
        stage = os.getpid()
        Path.replace = lambda *_: (os.kill(stage, signal.SIGKILL), die())
    elif fault == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
    sys.argv = ["medvqa-repro", *arguments]
    cli.main()


def step(fault, stage):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        status = 1
        try:
            for stream in (1, 2):
                os.dup2(writing, stream)
            run(fault, stage.split())
        except SystemExit as ended:
            status = ended.code
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stderr.flush()
            os._exit(status)
    os.close(writing)
    with os.fdopen(reading) as said:
        return {"said": said.read(), "status": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}


if __name__ == "__main__":
    for module in ("timm", "torch._dynamo", "mlflow", "imagecorruptions", "pipeline.stages.report"):
        importlib.import_module(module)
    print(json.dumps([step(*argument.split(":")) for argument in sys.argv[1:]]))
