"""The sizes beyond which a file is refused rather than tried."""

import os
from dataclasses import dataclass

from graphstore.errors import InputError

LONGEST_LINE = 16 << 20
MOST_COLUMNS = 10_000
BYTES_PER_NODE = 16  # both row pointers, and an array or two for any query


def machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def check_memory(size: int, what: str, advice: str = "Read a smaller part of it.") -> None:
    """Refuse work that needs `size` bytes if this machine has fewer."""
    if size > (memory := machine_memory()):
        raise InputError(
            f"{what} needs at least {size >> 20:,} MiB of memory, "
            f"and this machine has {memory >> 20:,} MiB\n{advice}"
        )


@dataclass
class Budget:
    """The memory that a file's declared sizes ask for, which must fit all together."""

    label: str
    spent: int = 0

    def spend(self, size: int) -> None:
        self.spent += size
        check_memory(self.spent, self.label)
