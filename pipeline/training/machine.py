"""Setting up the device."""

import ctypes
import os
import platform
from functools import cache

import torch

from pipeline.config.execution import Execution
from pipeline.console import say
from pipeline.errors import UserError


@cache
def _fault(gpu: int) -> str:
    """A card can be visible to a build of PyTorch that has no driver or no kernels for it."""
    try:
        ones = torch.ones(2, 2, device=f"cuda:{gpu}")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = f"PyTorch {torch.__version__} cannot use the GPU: {str(error).splitlines()[0]}"
        say(f"{cause}. With `device: auto`, the CPU takes its place.")
        return cause
    return ""


def gpu_count(device: str, gpu: int = 0) -> int:
    """How many GPUs the setting `execution.device` puts to use, once `gpu` has been tried."""
    count = 0 if device == "cpu" else torch.cuda.device_count()
    fault = _fault(gpu) if count else "PyTorch finds no GPU"
    if device == "cuda" and fault:
        raise UserError(f"execution.device is `cuda`, but {fault}; set it to `auto` for the CPU.")
    return 0 if fault else count


def use_deterministic_kernels() -> None:
    """An operation that has none stops the run, since its record would say that it repeats."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every step would fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        for option, size in ((trim_threshold, 2**30), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def use_device(device: str, threads: int | None = None, gpu: int = 0) -> torch.device:
    """On a GPU, float32 means float32: TensorFloat-32 is turned off."""
    # Adam's moments of rarely used weights decay into denormal numbers, which slow a CPU down.
    # Threads inherit this flag, so it is set before any are started.
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    if threads:
        torch.set_num_threads(threads)
    if not gpu_count(device, gpu):
        return torch.device("cpu")
    torch.cuda.set_device(gpu)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda", gpu)


def uses_bfloat16(execution: Execution, device: torch.device) -> bool:
    on_gpu = execution.bfloat16 and device.type == "cuda"
    return on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)


def uses_graphs(execution: Execution, device: torch.device) -> bool:
    return execution.cuda_graphs and device.type == "cuda"
