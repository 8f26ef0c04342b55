"""Importing files that fit in memory."""

from collections.abc import Mapping
from typing import Any

from graphstore.formats.reading import Inputs, read_all
from graphstore.graph import Graph
from graphstore.store import Store, Version
from graphstore.store.refs import check_name


def import_files(
    store: Store,
    name: str,
    paths: Inputs,
    *,
    message: str = "",
    metadata: Mapping[str, Any] | None = None,
    expect: int | None = None,
    **options: Any,
) -> Version:
    """Read a file, several parts or a folder of parts as one graph, and save it as `name`.

    `options` are those of `read`. A failed import leaves the store as it was.

    A file of several graphs is saved as `name/0`, `name/1` and so on, in one transaction. The
    message, metadata and `expect` then apply to each, and the result is the version of the first.
    """
    check_name(name)
    return save_all(store, read_named(name, paths, **options), message, metadata, expect)[0]


def read_named(name: str, paths: Inputs, **options: Any) -> dict[str, Graph]:
    """The graphs in these files, under the names that they are to be saved with."""
    graphs = read_all(paths, **options)
    if len(graphs) == 1:
        return {name: graphs[0]}
    return {f"{name}/{index}": graph for index, graph in enumerate(graphs)}


def save_all(
    store: Store,
    graphs: Mapping[str, Graph],
    message: str,
    metadata: Mapping[str, Any] | None,
    expect: int | None,
) -> list[Version]:
    if len(graphs) == 1:
        return [store.save(name, g, message, metadata, expect) for name, g in graphs.items()]
    expected = None if expect is None else dict.fromkeys(graphs, expect)
    return store.save_many(graphs, message, metadata, expected)
