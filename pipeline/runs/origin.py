"""What a run is computed on and from: the machine, the commit, and hashes of its inputs."""

import os
import platform
import re
import subprocess
from pathlib import Path

import torch

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.config.settings import Settings
from pipeline.runs.record import NOT_DETERMINISTIC
from pipeline.store.digests import digest, sha256
from pipeline.store.project import Project
from pipeline.training.machine import uses_bfloat16

_AFTER_TRAINING = ("bench", "cli", "migrations", "report", "results", "tools")


def source_hash() -> str:
    package = Path(__file__).parents[1]
    paths = [
        x for x in package.rglob("*.py") if x.relative_to(package).parts[0] not in _AFTER_TRAINING
    ]
    return digest(sorted(map(sha256, paths)))


def input_hashes(project: Project, run: Run) -> dict[str, str]:
    """Of the source, and of the stored features as this machine rounded them."""
    stored = [ref for data in run.data for ref in data.refs if ref is not data.table]
    hashes = {"source": source_hash()}
    if stored:
        hashes["features"] = digest([sha256(ref.path(project)) for ref in stored])
    return hashes


_MODEL_NUMBERS = ("cpu family", "model", "stepping", "CPU part")

_VECTOR_FLAGS = re.compile("avx|amx|fma|asimd|sve")

_LIMITS = (
    *("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"),
    *("MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR"),
)


def _cpu_info() -> dict[str, str]:
    """What Linux says of the first core; nothing elsewhere."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().partition("\n\n")[0].splitlines() if info.exists() else []
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}


def _instructions(info: dict[str, str]) -> str:
    """The widest set that PyTorch uses, those that its libraries choose by, and any set limits."""
    flags = (info.get("flags") or info.get("Features", "")).split()
    found = [torch.backends.cpu.get_cpu_capability(), *filter(_VECTOR_FLAGS.match, sorted(flags))]
    return " ".join(
        found + [f"{name}={os.environ[name]}" for name in _LIMITS if name in os.environ]
    )


def hardware(
    execution: Execution, device: torch.device, settings: Settings | None = None
) -> dict[str, str]:
    """`settings` are those of a network that is trained, which may decide its precision."""
    info = _cpu_info()
    on_gpu = {
        "kernels": "deterministic" if execution.deterministic else NOT_DETERMINISTIC,
        "graphs": "on" if execution.cuda_graphs else "off",
    }
    name = info.get("model name") or platform.processor() or platform.machine()
    # A virtual machine may call every generation by one name.
    numbers = [f"{key} {info[key]}" for key in _MODEL_NUMBERS if key in info]
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else name,
        "cpu": ", ".join([name, *numbers]),
        "instructions": _instructions(info),
        "precision": "bfloat16" if uses_bfloat16(execution, device, settings) else "float32",
        "threads": str(torch.get_num_threads()),
        "torch": str(torch.__version__),
        "python": platform.python_version(),
    } | (on_gpu if device.type == "cuda" else {})


def commit() -> str:
    """The commit that this package's code is at, with `+` if it has been edited since."""

    def git(*arguments: str) -> str:
        folder = Path(__file__).parents[1]
        done = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, text=True, check=True
        )
        return done.stdout.strip()

    try:
        git("ls-files", "--error-unmatch", "__init__.py")
        return git("rev-parse", "--short=12", "HEAD") + (
            "+" if git("status", "--porcelain", ".") else ""
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
