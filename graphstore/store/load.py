"""From a ref to a graph. A reader holds no lock once it knows which files to read."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from graphstore.errors import CorruptError, GraphNotFoundError, InputError, StoreError
from graphstore.graph import Graph
from graphstore.objects.folder import MissingObjectError, damage
from graphstore.objects.loader import Loader, sharing_loader
from graphstore.objects.manifest import Source
from graphstore.store.catalog import Catalog, Transaction, queries
from graphstore.store.catalog.chains import chain_to, with_descendants
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.refs import Ref, parse_ref
from graphstore.system.imports import importing
from graphstore.system.memory import no_collections
from graphstore.system.reporting import quoted

if TYPE_CHECKING:
    from graphstore.dataflow import RefRelations

Result = TypeVar("Result")


def load(catalog: Catalog, ref: Ref, *, verify: bool = False) -> tuple[VersionRow, Graph]:
    graph = partial(Loader(catalog.objects).graph, verify=verify)
    return read_version(catalog, ref, lambda row, source: (row, graph(source)))


@no_collections()
def load_many(catalog: Catalog, refs: Sequence[Ref], *, verify: bool = False) -> list[Graph]:
    """As `read_version` does, it starts again after a race, but keeps the graphs that it has."""
    distinct = list(dict.fromkeys(refs))
    graphs: dict[str, Graph] = {}
    with sharing_loader(catalog.objects) as loader:
        while True:
            with catalog.reading() as tx:
                rows = queries.resolve_all(tx, distinct)
                new = {row.version.uid: row for row in rows if row.version.uid not in graphs}
                wanted = [(row, source_of(tx, row)) for row in new.values()]
            # So that each bundle is read once, and each chain followed once.
            wanted.sort(key=lambda pair: (pair[1].chain, pair[1].location))
            counts = Counter(source.location.object for _, source in wanted)
            try:
                for row, source in wanted:
                    among = counts[source.location.object]
                    graphs[row.version.uid] = loader.graph(source, verify=verify, among=among)
            except MissingObjectError as error:
                raise_if_lost(catalog, row, source, error)
            except (CorruptError, StoreError) as error:
                raise cannot_open(row, error) from None
            else:
                found = dict(zip(distinct, rows, strict=True))
                return [graphs[found[ref].version.uid] for ref in refs]


def cannot_open(row: VersionRow, error: CorruptError | StoreError) -> CorruptError | StoreError:
    """Among many graphs, an error that names only a file does not say which of them it is."""
    kind = CorruptError if isinstance(error, CorruptError) else StoreError
    return kind(f"cannot open {quoted(row.version.ref)}: {error}")


def load_each(catalog: Catalog, rows: Iterable[VersionRow]) -> Iterator[tuple[VersionRow, Graph]]:
    """One graph's versions, given oldest first. One that has been deleted since is passed over."""
    graph = Loader(catalog.objects).graph
    for row in rows:
        try:
            loaded = read_version(catalog, parse_ref(row.version), lambda r, at: (r, graph(at)))
        except GraphNotFoundError:
            continue
        yield loaded


def source_of(tx: Transaction, row: VersionRow) -> Source:
    if not row.is_compacted:
        return Source(row.location)
    if not (chain := chain_to(tx, row.version.uid)):
        raise damage(tx.store, f"{quoted(row.version.ref)} is a delta from a version that is gone")
    return Source(row.location, chain)


def read_version(
    catalog: Catalog,
    ref: Ref,
    read: Callable[[VersionRow, Source], Result],
    *,
    deleted: bool = False,
) -> Result:
    """Call `read`, and again whenever `gc` or `compact` has taken a file from under it."""
    while True:
        with catalog.reading() as tx:
            row = queries.resolve(tx, ref, deleted=deleted)
            source = source_of(tx, row)
        try:
            return read(row, source)
        except MissingObjectError as error:
            raise_if_lost(catalog, row, source, error)
        except CorruptError:
            # `read` may have asked the catalog about a version that had just gone.
            with catalog.reading() as tx:
                if queries.unchanged(tx, [row]):
                    raise


def undisturbed(tx: Transaction, earlier: Sequence[VersionRow]) -> set[int]:
    """The ids of those that have the same files as before, and rest on the same deltas.

    `earlier` has their bases too. For any other version, a missing file is no sign of damage.
    """
    deltas = {row.version.uid: row.delta for row in queries.with_deltas(tx)}
    moved = [row.version.uid for row in earlier if deltas.get(row.version.uid) != row.delta]
    disturbed = with_descendants(moved, {row.version.uid: row.base for row in earlier})
    return {row.id for row in queries.unchanged(tx, earlier) if row.version.uid not in disturbed}


def is_back(error: Exception) -> bool:
    """A version that is compacted and mapped again may get the very files that it had."""
    return isinstance(error, MissingObjectError) and Path(error.path).exists()


def raise_if_lost(
    catalog: Catalog, row: VersionRow, source: Source, missing: MissingObjectError
) -> None:
    """Tell damage from a race, after which the caller starts again.

    A file goes only after its versions have been collected or given other files. So if this one is
    still listed as it was, and the file has not come back, it is lost.
    """
    with catalog.reading() as tx:
        is_lost = (
            queries.unchanged(tx, [row]) and source_of(tx, row) == source and not is_back(missing)
        )
    if is_lost:
        fault = f"{quoted(row.version.ref)} needs {missing.path!r}, which is missing"
        raise damage(catalog.objects.store, fault) from None


def load_relations(catalog: Catalog, ref: Ref, *, may_write: bool) -> "RefRelations":
    with importing():
        from graphstore.dataflow import Dataflow
        from graphstore.store.catalog import relations
    row, flow = load(catalog, ref)
    if not isinstance(flow, Dataflow):
        raise InputError(
            f"{quoted(row.version.ref)} is a plain graph, which has no ports and so no ref "
            "relations\nThey belong to a Dataflow: an ONNX model, or a graph from "
            "Dataflow.from_ops."
        )
    if may_write:
        # A catalog that cannot be written after all costs the index, not the answer.
        with suppress(CorruptError, StoreError):
            relations.renew_if_stale(catalog, row.version.uid, flow)
    return relations.StoredRefRelations(flow, catalog, row.version.uid)
