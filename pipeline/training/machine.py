"""Setting up the device, and describing the machine and the commit for a record."""

import ctypes
import os
import platform
import re
import subprocess
from pathlib import Path

import torch

from pipeline.config.params import Execution
from pipeline.errors import UserError

_MODEL_NUMBERS = ("cpu family", "model", "stepping", "CPU part")
_VECTOR_FLAGS = re.compile("avx|amx|fma|asimd|sve")
_LIMITS = (
    *("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"),
    *("MKL_ENABLE_INSTRUCTIONS", "MKL_CBWR"),
)


def gpu_count(device: str) -> int:
    """How many GPUs the setting `execution.device` puts to use."""
    count = 0 if device == "cpu" else torch.cuda.device_count()
    if device == "cuda" and not count:
        raise UserError("execution.device is `cuda`, but PyTorch finds no GPU; set it to `auto`.")
    return count


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every step would fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        for option, size in ((trim_threshold, 2**30), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def use_device(device: str, threads: int | None = None, gpu: int = 0) -> torch.device:
    # Adam's moments of rarely used weights decay into denormal numbers, which slow a CPU down.
    # Threads inherit this flag, so it is set before any are started.
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    if threads:
        torch.set_num_threads(threads)
    if not gpu_count(device):
        return torch.device("cpu")
    torch.cuda.set_device(gpu)
    torch.set_float32_matmul_precision("high")
    return torch.device("cuda", gpu)


def uses_bfloat16(execution: Execution, device: torch.device) -> bool:
    on_gpu = execution.bfloat16 and device.type == "cuda"
    return on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)


def uses_graphs(execution: Execution, device: torch.device) -> bool:
    return execution.cuda_graphs and device.type == "cuda"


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


def hardware(execution: Execution, device: torch.device) -> dict[str, str]:
    info = _cpu_info()
    name = info.get("model name") or platform.processor() or platform.machine()
    # A virtual machine may call every generation by one name.
    numbers = [f"{key} {info[key]}" for key in _MODEL_NUMBERS if key in info]
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else name,
        "cpu": ", ".join([name, *numbers]),
        "instructions": _instructions(info),
        "precision": "bfloat16" if uses_bfloat16(execution, device) else "float32",
        "threads": str(torch.get_num_threads()),
        "torch": str(torch.__version__),
        "python": platform.python_version(),
    }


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
