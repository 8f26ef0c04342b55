"""The `Store` class. It names the operations; the work is in its neighbours."""

import builtins
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from graphstore.dataflow import RefRelations
from graphstore.errors import InputError, StoreError
from graphstore.graph import Graph
from graphstore.reporting import quoted
from graphstore.store import loading, lookup, relations, saving
from graphstore.store.catalog import Catalog
from graphstore.store.opening import absolute_folder, open_catalog
from graphstore.store.refs import RefLike, check_name, parse_ref
from graphstore.store.version import Version


class Store:
    """A folder of versioned graphs, which any number of threads and processes may use at once.

    A missing or empty folder becomes a store, unless `read_only`. A ref is `"name"` for the newest
    version, `"name@3"`, `"name@tag"`, or a `Version`.

    >>> import tempfile
    >>> import graphstore as gs
    >>> with tempfile.TemporaryDirectory() as folder, gs.Store(folder) as store:
    ...     store.save("deps", gs.Graph.from_names(["app"], ["lib"])).ref
    ...     store.load("deps")
    'deps@1'
    <Graph: 2 nodes, 1 edge, named>
    """

    def __init__(self, path: str | os.PathLike[str], read_only: bool = False) -> None:
        self._read_only = bool(read_only)
        self._catalog = open_catalog(absolute_folder(path), create=not read_only)

    @property
    def path(self) -> Path:
        """The store's folder, as an absolute path."""
        return self._catalog.path.parent

    @property
    def read_only(self) -> bool:
        """Whether changes are refused."""
        return self._read_only

    def save(
        self,
        name: str,
        graph: Graph,
        message: str = "",
        metadata: Mapping[str, Any] | None = None,
        expect: int | None = None,
    ) -> Version:
        """Save `graph` as the next version of `name`. It is on disk when this returns.

        With `expect=N`, raise `ConflictError` unless the newest version is N (0: there is none).
        """
        request = saving.request(name, graph, message, metadata, expect)
        return saving.save(self._writable(), [request])[0]

    def load(self, ref: RefLike, *, verify: bool = False) -> Graph:
        """Map a version, in the same time whatever its size. `verify` hashes its files first.

        The graph outlives the store, and pickles as a reference that costs a worker no copy.
        """
        return loading.load(self._catalog, parse_ref(ref), verify=verify)[1]

    def ref_relations(self, ref: RefLike) -> RefRelations:
        """The ref-relation classes of a stored `Dataflow`, answered from the catalog's indexes.

        The answers are those of `RefRelations(store.load(ref))`, without the work of finding every
        class. They stay those of this version, whatever is saved later.
        """
        return relations.open_relations(
            self._catalog, parse_ref(ref), may_write=not self._read_only
        )

    def resolve(self, ref: RefLike) -> Version:
        """The version that `ref` means now."""
        parsed = parse_ref(ref)
        with self._catalog.reading() as connection:
            return lookup.resolve(self._catalog, connection, parsed).version

    def list(
        self, pattern: str | None = None, where: Mapping[str, Any] | None = None
    ) -> builtins.list[Version]:
        """The newest version of each graph, by name.

        `pattern` is a shell pattern for the name; `where` gives values that the metadata must have.
        """
        return lookup.newest_of_each(self._catalog, pattern, where)

    def log(self, name: str) -> builtins.list[Version]:
        """The versions of a graph, newest first."""
        return lookup.log(self._catalog, check_name(name))

    def close(self) -> None:
        """End a use of the store. Nothing stays open between calls, so nothing is lost without."""

    def _writable(self) -> Catalog:
        if self._read_only:
            raise StoreError(
                f"the store {quoted(str(self.path))} was opened read-only\n"
                "Open it without read_only=True to change it."
            )
        return self._catalog

    def __contains__(self, ref: RefLike) -> bool:
        try:
            parsed = parse_ref(ref)
        except InputError:
            return False
        with self._catalog.reading() as connection:
            return lookup.find(self._catalog, connection, parsed) is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r}{', read_only=True' * self._read_only})"
