"""Runs commands in forks of one process, so that the slow imports are paid once.

`dvc repro` is DVC's own, but for how it starts a stage. A command may be given a fault.
`kill` sends SIGKILL just as it would put its first file in place (for `train`, as soon as a run has
a checkpoint). `full` lets no file grow past 40 bytes.
"""

import importlib
import json
import multiprocessing
import os
import resource
import shlex
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import NamedTuple

SLOW_IMPORTS = (
    *("timm", "torch._dynamo", "mlflow", "mlflow.store.tracking.sqlalchemy_store"),
    *("imagecorruptions", "dvc.cli", "dvc.repo", "pipeline.cli", "pipeline.workflow.plan"),
    *("pipeline.runs.worker", "pipeline.workflow.measuring", "pipeline.workflow.stages"),
)


class Done(NamedTuple):
    status: int
    said: str


class Forks:
    def __init__(self, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.server = subprocess.Popen(
            [sys.executable, __file__], env=environment, text=True, **pipes
        )

    def run(self, root, command, fault=None, **variables):
        """`command` starts with `dvc`, or is the arguments of `medvqa-repro`."""
        request = [str(root), shlex.split(command), fault, variables]
        print(json.dumps(request), file=self.server.stdin, flush=True)
        return Done(*json.loads(self.server.stdout.readline()))

    def succeed(self, root, command, **variables):
        done = self.run(root, command, **variables)
        assert done.status == 0, done.said
        return done.said

    def repro(self, root, **variables):
        return self.succeed(root, "dvc repro", **variables)

    def close(self):
        self.server.communicate()


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_at_a_checkpoint():
    while not any(Path(".store").glob("*/checkpoint.safetensors")):
        time.sleep(0.001)
    die()


def run_product(arguments, fault=None):
    from pipeline import cli
    from pipeline.workflow import corrupted_images as images
    from pipeline.workflow import executors as local

    # Plain forks, since a fork server would import PyTorch again in every stage.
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


def run_stage(_shell, command, **_):
    from dvc.stage.exceptions import StageCmdFailedError

    guard, _, arguments = command.partition("python -m pipeline ")
    if guard and subprocess.run(f"{guard} false", shell=True).returncode == 0:
        return
    if status := exit_status(fork(lambda: run_product(arguments.split()))):
        raise StageCmdFailedError(command, status)


def run_dvc(arguments):
    from dvc.cli import main

    importlib.import_module("dvc.stage.run")._run = run_stage
    sys.exit(main(arguments))


def fork(work):
    sys.stdout.flush()
    if child := os.fork():
        return child
    status = 0
    try:
        work()
    except SystemExit as ended:
        status = ended.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def exit_status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def answer(root, arguments, fault, variables):
    reading, writing = os.pipe()

    def work():
        os.chdir(root)
        os.environ.update(variables)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for stream in (1, 2):
            os.dup2(writing, stream)
        if arguments[0] == "dvc":
            run_dvc(arguments[1:])
        run_product(arguments, fault)

    child = fork(work)
    os.close(writing)
    with os.fdopen(reading) as output:
        said = output.read()
    return exit_status(child), said


if __name__ == "__main__":
    sys.dont_write_bytecode = True  # a user's module may be edited twice within a second
    for module in SLOW_IMPORTS:
        importlib.import_module(module)
    while line := sys.stdin.readline():
        print(json.dumps(answer(*json.loads(line))), flush=True)
