"""Importing files that fit in memory."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from graphstore.formats import read
from graphstore.store import Store, Version
from graphstore.store.refs import check_name

PathLike = str | os.PathLike[str]


def import_files(
    store: Store,
    name: str,
    paths: PathLike | Sequence[PathLike],
    *,
    message: str = "",
    metadata: Mapping[str, Any] | None = None,
    expect: int | None = None,
    **options: Any,
) -> Version:
    """Read a file, several parts or a folder of parts as one graph, and save it as `name`.

    `options` are those of `read`. A failed import leaves the store as it was.
    """
    check_name(name)
    return store.save(name, read(paths, **options), message, metadata, expect)
