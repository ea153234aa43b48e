import platform
import subprocess
import sys

import pytest

# It runs in a new process, because the heap of this one has the holes of earlier tests.
FRAGMENT_AND_TRIM = """
from denoisemt.training import memory
memory.ALLOWED_BYTES = 100 * 2**20
trimmer = memory.HeapTrimmer()
trimmer.after_step()
blocks = [b"x" * size for _ in range(3000) for size in (100_000, 2000)]
del blocks[::2]
before = memory.resident_bytes()
trimmer.after_step()
print(before - memory.resident_bytes())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is trimmed")
def test_free_pages_between_living_blocks_are_returned():
    command = [sys.executable, "-c", FRAGMENT_AND_TRIM]
    assert int(subprocess.check_output(command)) > 200 * 2**20
