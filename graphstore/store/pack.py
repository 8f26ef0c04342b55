"""Versions to a pack while others may delete and collect them, and a pack's versions to a store."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from graphstore.errors import GraphNotFoundError, InputError
from graphstore.graph.metadata import metadata_text
from graphstore.objects.folder import BAD_FILE, MissingObjectError
from graphstore.objects.loader import Loader
from graphstore.objects.manifest import Source
from graphstore.objects.pack.index import Index, PackedVersion, damaged_pack
from graphstore.objects.pack.reader import PackReader, reading_pack
from graphstore.objects.pack.writer import PackWriter, writing_pack
from graphstore.store.catalog import Catalog, queries
from graphstore.store.catalog.changes import Origin, Request
from graphstore.store.catalog.open import existing_catalog, open_catalog
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.catalog.schema import check_catalog
from graphstore.store.load import raise_if_lost, source_of
from graphstore.store.refs import Ref, RefLike, parse_ref, parse_refs
from graphstore.store.save import request, save
from graphstore.store.version import Version
from graphstore.system.memory import machine_memory
from graphstore.system.paths import absolute_path
from graphstore.system.reporting import Advance, progress, quoted


def pack(catalog: Catalog, file: Path, refs: RefLike | Iterable[RefLike] | None) -> list[Version]:
    wanted = None if refs is None else list(parse_refs(refs).values())
    _check_destination(catalog.objects.store, file)
    catalog.check_before_copying()
    while True:
        chosen = _choose(catalog, wanted)
        try:
            with writing_pack(file) as writer, progress("packing", len(chosen)) as advance:
                add = _add_deltas if _pays_as_deltas(catalog, chosen) else _add_plain
                writer.add_index(add(catalog, writer, chosen, advance))
            return [row.version for row in chosen]
        except GraphNotFoundError:
            continue  # One has been collected, or lies elsewhere now.


def _pays_as_deltas(catalog: Catalog, rows: list[VersionRow]) -> bool:
    """Plain arrays need no memory, and the first release can read them."""
    has_history = len({row.version.name for row in rows}) < len(rows)
    if not has_history and not any(row.is_compacted for row in rows):
        return False
    from graphstore.objects.delta.flat import MEMORY_PER_BYTE, memory_needed

    open_reader, most = Loader(catalog.objects).open_reader, machine_memory()
    with catalog.reading() as tx:
        sizes = queries.object_sizes(tx)
    large = (
        row
        for row in rows
        if not row.is_compacted and MEMORY_PER_BYTE * sum(sizes[row.id].values()) > most
    )
    with suppress(*BAD_FILE):
        return all(memory_needed(open_reader(row.location).manifest) <= most for row in large)
    return True


def _add_deltas(
    catalog: Catalog, writer: PackWriter, rows: list[VersionRow], advance: Advance
) -> Index:
    from graphstore.store.transfer import send

    shipped = []
    for version in send(catalog, rows, {}, partial(_put, writer)):
        shipped.append(version)
        advance(1)
    return Index(shipped=shipped, mapped={row.version.uid for row in rows if not row.is_compacted})


def _put(writer: PackWriter, digest: str, size: int, blocks: Iterable[bytes]) -> None:
    """A missing file shows at its first block, and must not leave an empty member behind."""
    blocks = iter(blocks)
    writer.add_object(digest, size, chain(list(islice(blocks, 1)), blocks))


def _add_plain(
    catalog: Catalog, writer: PackWriter, rows: list[VersionRow], advance: Advance
) -> Index:
    loader, packed = Loader(catalog.objects), []
    with catalog.reading() as tx:
        rows = queries.resolve_all(tx, [parse_ref(row.version) for row in rows])
        sources = [source_of(tx, row) for row in rows]
    for row, source in zip(rows, sources, strict=True):
        try:
            packed.append(_add_version(catalog, writer, loader, row, source))
        except MissingObjectError as error:
            raise_if_lost(catalog, row, source, error)
            raise
        advance(1)
    return Index(packed)


def _check_destination(store: Path, file: Path) -> None:
    if file.is_relative_to(store):
        fault = "lies in the store"
    elif os.path.exists(file) and not file.is_file():  # noqa: PTH110
        fault = "is not a regular file"
    else:
        return
    raise InputError(f"{quoted(str(file))} {fault}\nName a file outside the store for the pack.")


def _choose(catalog: Catalog, refs: list[Ref] | None) -> list[VersionRow]:
    """Each version once, by name and oldest first."""
    with catalog.reading() as tx:
        # A damaged index could leave versions out without a word.
        check_catalog(tx)
        if refs is None:
            return queries.every(tx, deleted=False)
        chosen = [row for ref in refs for row in queries.meant_by(tx, ref)]
    return sorted({row.id: row for row in chosen}.values(), key=lambda row: row.order)


def _add_version(
    catalog: Catalog, writer: PackWriter, loader: Loader, row: VersionRow, source: Source
) -> PackedVersion:
    version = row.version
    if row.is_compacted:
        graph = writer.add_rebuilt(loader.graph(source, verify=True))
    elif (reader := loader.open_reader(row.location)).manifest.identity() == row.identity:
        graph = writer.add_graph(reader)
    else:
        raise catalog.damage(f"{quoted(version.ref)} leads to another graph than was saved")
    history = version.name, version.uid, version.parent_uid, version.created
    return PackedVersion(*history, version.message, version.metadata, list(version.tags), graph)


def unpack(catalog: Catalog, file: Path) -> list[Version]:
    with reading_pack(file) as reader:
        return _save_all(catalog, reader)


def unpack_into(folder: Path, file: Path) -> tuple[list[Version], int]:
    """Also gives how many versions were there already. Only a sound pack creates the store."""
    folder = absolute_path(folder)
    with reading_pack(file) as reader:
        if existing_catalog(folder) is None:
            reader.check_room(next(filter(Path.exists, [folder, *folder.parents])))
            reader.check_members()
        added = _save_all(open_catalog(folder, create=True), reader)
        return added, len(reader.versions or reader.shipped) - len(added)


def _save_all(catalog: Catalog, reader: PackReader) -> list[Version]:
    """One save, which commits only after every array was checked."""
    with catalog.objects.stage() as scratch:
        reader.check_room(scratch.folder)
        if reader.shipped:
            return _receive(catalog, reader)
        graphs = {_request(reader, version): version.graph for version in reader.versions}
        return save(catalog, list(graphs), lambda each: reader.graph(graphs[each], scratch.folder))


def _receive(catalog: Catalog, reader: PackReader) -> list[Version]:
    from graphstore.store.transfer import receive

    listed = {version.uid: version for version in reader.shipped}
    get, damaged = reader.object_blocks, reader.damaged_object
    return receive(catalog, reader.shipped, listed, get, damaged, mapped=reader.mapped)


def _request(reader: PackReader, version: PackedVersion) -> Request:
    try:
        metadata_text(version.graph.metadata)
        wanted = request(version.name, version.message, version.metadata, tags=version.tags)
    except InputError as error:
        raise damaged_pack(reader.path, error.cause) from None
    return wanted._replace(origin=Origin(version.uid, version.parent_uid, version.created))
