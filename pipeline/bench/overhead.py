"""The CPU time of the work around training, in a scratch project with the demo profile.

It uses only the commands that a user types, so it can time another version of the package too.
"""

import contextlib
import ctypes
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from ruamel.yaml import YAML

from pipeline.console import say
from pipeline.errors import UserError

STUDY = "cedo_modules"
_RECORDS = "reports/demo/runs/*.json"
_HOST = "127.0.0.1"
_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def _adopting_orphans() -> Iterator[None]:
    """A process's time counts only once it is waited for, and nothing waits for a fork server."""
    if sys.platform != "linux":
        raise UserError("The overhead benchmark needs Linux, to count every process's time.")
    prctl = ctypes.CDLL(None).prctl
    prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:
        prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _answers(port: int) -> bool:
    try:
        with build_opener(ProxyHandler({})).open(f"http://{_HOST}:{port}/health"):
            return True
    except OSError:
        return False


@dataclass
class Stopwatch:
    """Runs `python -m ...` in `root`, and notes the CPU time of all the processes that it starts.

    Attributes:
        code: The folder that holds the `pipeline` package to be timed.
    """

    root: Path
    code: Path
    seconds: dict[str, float] = field(default_factory=dict)

    @contextlib.contextmanager
    def _running(self, name: str, arguments: list[str]) -> Iterator[subprocess.Popen[bytes]]:
        say(f"  {name}")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        variables = os.environ | {"PATH": path, "PYTHONPATH": str(self.code)}
        variables.pop("MEDVQA_STORE", None)  # which may hold these runs already
        with _adopting_orphans(), tempfile.TemporaryFile("w+", encoding="utf-8") as log:
            before = _children_seconds()
            process = subprocess.Popen(
                [sys.executable, "-m", *arguments],
                cwd=self.root,
                env=variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                yield process
                failed = bool(process.returncode)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM)
                process.wait()
                with contextlib.suppress(ChildProcessError):
                    while True:
                        os.waitpid(-process.pid, 0)
            self.seconds[name] = _children_seconds() - before
            if failed:
                log.seek(0)
                raise UserError(f"`{' '.join(arguments)}` failed:\n{log.read()[-2000:]}")

    def time(self, name: str, *arguments: str) -> None:
        with self._running(name, list(arguments)) as process:
            process.wait()

    def time_ui(self, name: str) -> None:
        """Until the server answers."""
        with socket.create_server((_HOST, 0)) as free:
            port = free.getsockname()[1]
        with self._running(name, ["pipeline", "ui", "--no-browser", "--port", str(port)]) as server:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)


def _add_row(params: Path) -> None:
    yaml = YAML()
    values = yaml.load(params)
    values["studies"][STUDY].setdefault("rows", {})["one_more"] = {"train": {"epochs": 2}}
    yaml.dump(values, params)


def _commit(root: Path) -> None:
    """DVC's experiments start from a commit."""
    author = [("config", "user.name", "bench"), ("config", "user.email", "bench@example.invalid")]
    for arguments in (*author, ("add", "--all"), ("commit", "--quiet", "--message", "Start")):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def time_project(root: Path, code: Path) -> dict[str, float]:
    """`root` is a project in which nothing has run."""
    watch = Stopwatch(root, code)
    watch.time("first_repro_seconds", "dvc", "repro")
    watch.time("unchanged_repro_seconds", "dvc", "repro")
    records = set(root.glob(_RECORDS))
    _add_row(root / "params.yaml")
    watch.time("one_more_row_seconds", "dvc", "repro")
    if len(set(root.glob(_RECORDS)) - records) != 1:
        raise UserError(f"The row that was added to {STUDY} should have been one new run.")
    records = set(root.glob(_RECORDS))
    _commit(root)
    setting = f"studies.{STUDY}.rows.one_more.train.epochs=3"
    watch.time("experiment_seconds", "dvc", "exp", "run", "-S", setting)
    (record,) = set(root.glob(_RECORDS)) - records
    watch.seconds["experiment_training_seconds"] = json.loads(record.read_bytes())["cpu_seconds"]
    shutil.rmtree(root / "mlruns")
    watch.time_ui("first_ui_seconds")
    return watch.seconds


def time_overhead(code: Path = Path(__file__).parents[2]) -> dict[str, float]:
    """A checkout's committed results are copied in, since its first `ui` has to publish them."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        Stopwatch(root, code).time("a scratch project", "pipeline", "init", ".")
        if (code / "reports").is_dir():
            ignored = shutil.ignore_patterns("demo", "private", "cases")
            shutil.copytree(code / "reports", root / "reports", ignore=ignored)
        return time_project(root, code)
