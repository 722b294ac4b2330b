"""Setting up the device."""

import ctypes
import os
import platform
from functools import cache

import torch

from pipeline.config.params import Execution
from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.console import say
from pipeline.errors import UserError

MIN_BFLOAT16_WIDTH = 128  # on a CPU; below it, the conversions cost what the products save


@cache
def _gpu_error(gpu: int) -> str:
    """Return why the GPU cannot be used, if so. PyTorch may see one that it has no kernels for."""
    try:
        ones = torch.ones(2, 2, device=f"cuda:{gpu}")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = f"PyTorch {torch.__version__} cannot use the GPU: {str(error).splitlines()[0]}"
        say(f"{cause}. With `device: auto`, the CPU takes its place.")
        return cause
    return ""


def gpu_count(device: str, gpu: int = 0) -> int:
    """Return how many GPUs `execution.device` puts to use, after trying `gpu`."""
    count = 0 if device == "cpu" else torch.cuda.device_count()
    error = _gpu_error(gpu) if count else "PyTorch finds no GPU"
    if device == "cuda" and error:
        raise UserError(f"execution.device is `cuda`, but {error}; set it to `auto` for the CPU.")
    return 0 if error else count


def use_deterministic_kernels() -> None:
    """Make nondeterministic operations raise, since the run's record will say that it repeats."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)


def _keep_freed_memory() -> None:
    """Stop glibc from returning large blocks, whose pages every step would fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        for option, size in ((trim_threshold, 2**30), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def use_device(device: str, threads: int | None = None, gpu: int = 0) -> torch.device:
    """Set up the device and return it. On a GPU, TensorFloat-32 is turned off."""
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


def _cpu_has_bfloat16() -> bool:
    """Return whether the hardware has bfloat16. Emulating it is slower than float32."""
    instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return instructions and torch.backends.mkldnn.is_available()


def _gains_on_a_cpu(settings: Settings) -> bool:
    """Return whether bfloat16 speeds up this run on a CPU.

    A user's classes stay in float32, since they may hand a CPU's tensors to NumPy.
    """
    if not settings.trained or settings.features.finetune or users_classes(settings):
        return False
    return settings.width >= MIN_BFLOAT16_WIDTH and network_of(settings).code().transformer


def uses_bfloat16(
    execution: Execution, device: torch.device, settings: Settings | None = None
) -> bool:
    """Return whether a run's training steps are in mixed precision. Its scoring never is."""
    if not execution.bfloat16:
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return settings is not None and _cpu_has_bfloat16() and _gains_on_a_cpu(settings)


def uses_graphs(execution: Execution, device: torch.device) -> bool:
    return execution.cuda_graphs and device.type == "cuda"
