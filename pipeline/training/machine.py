"""Setting up the device."""

import ctypes
import os
import platform
import time
from functools import cache

import torch

from pipeline.config.params import Execution, Gpus
from pipeline.config.registry import network_of, users_classes
from pipeline.config.settings import Settings
from pipeline.console import say
from pipeline.errors import UserError

MIN_BFLOAT16_WIDTH = 128  # below it, the conversions cost what the products save
_INSTALL = (
    "Run `pip install --force-reinstall torch torchvision --index-url URL`, with the URL that "
    "pytorch.org/get-started/locally gives for your driver and card; or set `device: cpu` under "
    "`execution`"
)


@cache
def _gpu_error(gpu: int) -> str:
    """Return why the GPU cannot be used, if so. PyTorch may see one that it has no kernels for."""
    try:
        ones = torch.ones(2, 2, device=f"cuda:{gpu}")
        (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        if "out of memory" in cause or "ALLOC_FAILED" in cause:  # it may be free in a moment
            raise UserError(f"GPU {gpu} has no free memory; try again, or use another") from None
        return f"PyTorch {torch.__version__} cannot use the GPU: {cause}"
    return ""


def gpu_count(execution: Execution, gpu: int = 0) -> int:
    """Return how many GPUs `execution.device` puts to use, after trying `gpu`."""
    count = 0 if execution.device == "cpu" else torch.cuda.device_count()
    if not count and execution.device == "cuda":
        raise UserError("execution.device is `cuda`, but PyTorch finds no GPU; set it to `auto`.")
    if count and (error := _gpu_error(gpu)):
        if execution.device == "cuda" or execution.cpu_fallback is False:
            raise UserError(f"{error}. {_INSTALL}.")
        _say_once(f"{error}. So the CPU takes its place.")
        return 0
    return count


_say_once = cache(say)


def _rate(dtype: torch.dtype) -> float:
    """Return the operations a second of a matrix product on the GPU."""
    matrix, products, spent = torch.ones(2048, 2048, dtype=dtype, device="cuda"), 1, 0.0
    (matrix @ matrix).sum().item()
    while spent < 0.05:
        products, started = 2 * products, time.perf_counter()
        for _ in range(products):
            result = matrix @ matrix
        result.sum().item()
        spent = time.perf_counter() - started
    return 2 * len(matrix) ** 3 * products / spent


def describe_gpus(execution: Execution, timed: bool = False) -> Gpus | None:
    """The first card stands for all. With `timed`, a step is taken to reach 2/3 of its peak."""
    if not (count := gpu_count(execution)):
        return None
    gpus = Gpus(torch.cuda.get_device_name(0), count, torch.cuda.mem_get_info(0)[0])
    if not timed:
        return gpus
    half = (
        torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    )
    return gpus._replace(float32=_rate(torch.float32) * 2 / 3, bfloat16=_rate(half) * 2 / 3)


def _keep_freed_memory() -> None:
    """Stop glibc from returning large blocks, whose pages every step would fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        for option, size in ((trim_threshold, 2**30), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def use_device(execution: Execution, threads: int | None = None, gpu: int = 0) -> torch.device:
    """Set up the device and return it. On a GPU, TensorFloat-32 is turned off."""
    # Adam's moments of rarely used weights decay into denormal numbers, which slow a CPU down.
    # Threads inherit this flag, so it is set before any are started.
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    if threads:
        torch.set_num_threads(threads)
    if execution.deterministic:  # an operation that may not repeat then raises
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    if not gpu_count(execution, gpu):
        return torch.device("cpu")
    torch.cuda.set_device(gpu)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans each new shape for up to a second
    return torch.device("cuda", gpu)


def _cpu_has_bfloat16() -> bool:
    """Return whether the hardware has bfloat16. Emulating it is slower than float32."""
    instructions = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return instructions and torch.backends.mkldnn.is_available()


def uses_bfloat16(
    execution: Execution, device: torch.device, settings: Settings | None = None
) -> bool:
    """Return whether a run's training steps are in mixed precision. Its scoring never is.

    Only wide transformers are, and on a GPU fine-tuned encoders. Small networks gain nothing from
    it. On a CPU a user's classes stay in float32, since they may hand their tensors to NumPy.
    """
    if not (execution.bfloat16 and settings and settings.trained):
        return False
    is_wide = settings.width >= MIN_BFLOAT16_WIDTH and network_of(settings).code().transformer
    if device.type == "cuda":
        gains = is_wide or bool(settings.features.finetune)
        return gains and torch.cuda.is_bf16_supported(including_emulation=False)
    plain = not (settings.features.finetune or users_classes(settings))
    return is_wide and plain and _cpu_has_bfloat16()


def uses_graphs(execution: Execution, device: torch.device) -> bool:
    return execution.cuda_graphs and device.type == "cuda"
