"""Keeping a worker's memory from growing with the number of batch shapes that it has seen."""

import ctypes
import mmap
import platform
from pathlib import Path

ALLOWED_BYTES = 2**30
ALLOWED_GROWTH = 1.3


class HeapTrimmer:
    """Returns glibc's free pages to the system whenever the process has outgrown what a step needs.

    The kernels that a CPU caches for each shape lie between the activations, and fragment the heap.
    """

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._limit: float | None = None

    def after_step(self) -> None:
        if not self._libc:
            return
        if self._limit is None:  # The heap was compact, so this is what one step needs.
            self._limit = max(ALLOWED_BYTES, ALLOWED_GROWTH * resident_bytes())
        elif resident_bytes() > self._limit:
            self._libc.malloc_trim(0)
            self._limit = None


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
