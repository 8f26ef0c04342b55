"""How much memory this process can have, and when garbage is looked for."""

import gc
import os
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from graphstore.errors import InputError


def machine_memory() -> int:
    """The bytes that this process can have: the machine's, unless it is limited to fewer."""
    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(size for size in [physical, *limits, *cgroup_limits()] if size > 0)


@cache
def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """The memory limits of this process's control group and of those above it."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return []
    limits = []
    places = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
    for line in lines:
        controller, _, group = line.partition(":")[2].partition(":")
        if controller in places:
            mount, name = places[controller]
            path = Path(group.lstrip("/"))
            for folder in (path, *path.parents):
                with suppress(OSError, ValueError):  # No such file, or "max".
                    limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return limits


def check_memory(size: int, what: str, advice: str = "Read a smaller part of it.") -> None:
    """Refuse work that needs `size` bytes if this process can have fewer."""
    if size > (memory := machine_memory()):
        raise InputError(
            f"{what} needs at least {size >> 20:,} MiB of memory, "
            f"and this process can have {memory >> 20:,} MiB\n{advice}"
        )


def limits() -> str:
    """The limits that can keep a thread, a process or a library from starting, for a message."""
    kinds = {
        "-v": (resource.RLIMIT_AS, 1024, "KiB of address space"),
        "-d": (resource.RLIMIT_DATA, 1024, "KiB of data"),
        "-s": (resource.RLIMIT_STACK, 1024, "KiB for each thread"),
        "-u": (resource.RLIMIT_NPROC, 1, "threads and processes"),
    }
    found = [
        f"ulimit {flag} {size // unit} ({meaning})"
        for flag, (kind, unit, meaning) in kinds.items()
        if (size := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY
    ]
    return ", ".join(found) or "no ulimit"


# The threads that have turned the collector off.
_pausing: set[int] = set()


@contextmanager
def no_collections() -> Iterator[None]:
    """For making many objects with no cycles, which Python would walk again and again."""
    # Only a thread that turns it on again may turn it off.
    if was_on := gc.isenabled():
        _pausing.add(threading.get_ident())
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
            _pausing.discard(threading.get_ident())


def _resume_collections() -> None:
    """A forked child lacks the thread that would have."""
    if _pausing:
        gc.enable()
        _pausing.clear()


os.register_at_fork(after_in_child=_resume_collections)
