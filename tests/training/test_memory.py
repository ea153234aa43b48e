import platform

import pytest

from denoisemt.training import memory

MEGABYTE = 2**20


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is trimmed")
def test_free_pages_between_living_blocks_are_returned(monkeypatch):
    monkeypatch.setattr(memory, "ALLOWED_BYTES", memory.resident_bytes() + 20 * MEGABYTE)
    monkeypatch.setattr(memory, "ALLOWED_GROWTH", 1)
    trimmer = memory.HeapTrimmer()
    trimmer.after_step()
    blocks = [b"x" * size for _ in range(3000) for size in (100_000, 2000)]
    del blocks[::2]
    before = memory.resident_bytes()
    trimmer.after_step()
    assert memory.resident_bytes() < before - 200 * MEGABYTE
