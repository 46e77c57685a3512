"""Where to compute, and in which number type."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import psutil
import torch

from kgc.errors import InputError


def prepare_device(choice: str | None = None) -> torch.device:
    """With no choice, CUDA if there is any."""
    choice = ("cuda" if torch.cuda.is_available() else "cpu") if choice is None else str(choice)
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", choice):
        raise InputError(f"the device must be cpu, cuda or cuda:N, not {choice!r}")
    device = torch.device(choice)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"the device {choice} cannot be used, as this PyTorch sees {count} CUDA devices")
    if device.index is not None:
        torch.cuda.set_device(device)
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # starting numba's threads resets the OpenMP limit that both share
    return device


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Vanishing gradients are slow as denormal numbers. The caller's program gets IEEE arithmetic back."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """glibc hands each training step's tensors back to the system, and faulting them in again costs a sixth."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, mmap_threshold = ctypes.CDLL(None), -1, -3  # as malloc.h numbers them
    libc.mallopt(mmap_threshold, 32 << 20)
    libc.mallopt(trim_threshold, 256 << 20)
    try:
        yield
    finally:
        libc.mallopt(trim_threshold, 64 << 20)  # as high as glibc itself would go


def free_memory(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


def language_model_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    capabilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16") else torch.float32
