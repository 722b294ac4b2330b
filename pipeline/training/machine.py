"""Setting up the device."""

import ctypes
import platform

import torch

from pipeline.config.params import Execution
from pipeline.errors import UserError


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
