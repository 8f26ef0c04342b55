"""How far a call raises the private memory of this process. It needs Linux with glibc.

Freed memory goes back to the system first, so that a call cannot hide in what an allocator has
kept. Two readings are then taken, and the larger counts. A thread samples the private pages, which
misses a short peak. The kernel's high-water mark misses none, but takes in the pages of mapped
files, so the most of those that were seen are taken off.
"""

import ctypes
import platform
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

SAMPLE_SECONDS = 0.002


@dataclass
class Peak:
    bytes: int | None = None


def _status() -> dict[str, int]:
    sizes = re.findall(r"(\w+):\s+(\d+) kB", Path("/proc/self/status").read_text())
    return {name: 1024 * int(kilobytes) for name, kilobytes in sizes}


def private_bytes() -> int:
    return _status()["RssAnon"] if platform.libc_ver()[0] == "glibc" else 0


def _start_afresh() -> None:
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM, the high-water mark.


@contextmanager
def peak_memory() -> Iterator[Peak]:
    """The peak is filled in when the block ends, where it can be measured."""
    peak = Peak()
    if platform.libc_ver()[0] != "glibc":
        yield peak
        return

    _start_afresh()
    samples, done = [_status()], threading.Event()

    def watch() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(_status())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
    samples.append(_status())
    sampled = max(sample["RssAnon"] for sample in samples)
    marked = samples[-1]["VmHWM"] - max(s["RssFile"] + s["RssShmem"] for s in samples)
    peak.bytes = max(sampled, marked) - samples[0]["RssAnon"]
