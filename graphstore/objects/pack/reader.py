"""The index and the graphs of a pack, which may have come from anybody.

Members are only looked up by name. What is unpacked to disk is named by a hash that has the form
of one, and is a plain file whatever the archive says.
"""

import json
import os
import shutil
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import pyarrow as pa
from blake3 import blake3

from graphstore.errors import GraphStoreError, InputError, StoreError
from graphstore.graph import Graph
from graphstore.graph.arguments import first_outside
from graphstore.graph.buffers import to_numpy
from graphstore.graph.column import Column
from graphstore.objects.folder import BLOCK, DIGEST, LARGEST_READ
from graphstore.objects.hash import has_hash
from graphstore.objects.manifest import class_of
from graphstore.objects.pack.index import (
    INDEX,
    INDEX_HASH,
    LARGEST_INDEX,
    PackedArray,
    PackedGraph,
    damaged_pack,
    member_name,
    object_name,
    parse_index,
)
from graphstore.objects.roles import ROLES, Key, find_fault, parts_from
from graphstore.objects.untrusted import BAD_ARROW, find_flaw, only_column
from graphstore.system.reporting import quoted

# zipfile reports a malformed archive in all these ways. An OSError is a seek out of the file.
_ZIP_FAULTS = (BadZipFile, zlib.error, struct.error, EOFError, ValueError, RuntimeError, OSError)


class PackReader:
    def __init__(self, path: Path, archive: ZipFile) -> None:
        self.path = path
        self._archive = archive
        self._checked: set[PackedArray] = set()
        content = self._content(INDEX, LARGEST_INDEX)
        # Before the hash, since a later format may keep that elsewhere.
        self.versions, self.shipped, self.mapped = parse_index(content, path)
        if blake3(content).hexdigest().encode() != self._content(INDEX_HASH, 100).strip():
            raise damaged_pack(path, "its index does not match its hash")

    def check_room(self, scratch: Path) -> None:
        """Refuse a small file that would unpack to more than the disk has, before it fills it."""
        sizes = {array.member: self._info_of(array).file_size for array in self._arrays()}
        sizes |= {digest: self._info(object_name(digest)).file_size for digest in self._objects()}
        needed, free = sum(sizes.values()), shutil.disk_usage(scratch).free
        if needed > free:
            raise StoreError(
                f"{quoted(str(self.path))} unpacks to {needed:,} bytes, "
                f"and the store's disk has {free:,} free\nMake room there, then try again."
            )

    def check_members(self) -> None:
        """Hold every array's bytes to their hash, and keep none of them."""
        for member, packed in {array.member: array for array in self._arrays()}.items():
            for _ in self._hashed_blocks(self._info_of(packed), member):
                pass
        for digest in self._objects():
            for _ in self._hashed_blocks(self._info(object_name(digest)), digest):
                pass

    def object_blocks(self, digest: str, _size: int) -> Iterator[bytes]:
        """Unchecked: the caller holds them to their hash."""
        return self._blocks(self._info(object_name(digest)))

    def damaged_object(self, digest: str, fault: str) -> GraphStoreError:
        return damaged_pack(self.path, f"{quoted(object_name(digest))}: {fault}")

    def _objects(self) -> set[str]:
        return {digest for version in self.shipped for digest in version.objects}

    def graph(self, packed: PackedGraph, scratch: Path) -> Graph:
        """A graph that obeys every rule that one built here does. It is mapped from `scratch`."""
        arrays = {(array.role, array.name): self._array(array, scratch) for array in packed.arrays}
        if len(arrays) < len(packed.arrays):
            raise damaged_pack(self.path, "a graph lists an array twice")
        if fault := _find_fault(arrays, packed.num_nodes):
            raise damaged_pack(self.path, f"a graph is unsound: {fault}")
        columns = {key: Column(array) for key, array in arrays.items()}
        parts = parts_from(columns, packed.num_nodes, json.dumps(packed.metadata))
        if flaw := find_flaw(graph := class_of(packed.kind)._of(parts)):
            raise damaged_pack(self.path, flaw)
        return graph

    def _array(self, packed: PackedArray, scratch: Path) -> pa.Array:
        """An array that is safe for Arrow's code."""
        content = self._bytes_of(packed, scratch)
        where = quoted(member_name(packed.member))
        try:
            array = only_column(content)
            if packed not in self._checked:
                array.validate(full=True)
                if len(array) != packed.length or not has_hash(array, packed.hash):
                    raise damaged_pack(self.path, f"{where} does not hold the values listed")
        except BAD_ARROW as error:
            raise damaged_pack(self.path, f"{where} holds no array: {quoted(error)}") from None
        self._checked.add(packed)
        return array

    def _arrays(self) -> Iterator[PackedArray]:
        return (array for version in self.versions for array in version.graph.arrays)

    def _bytes_of(self, packed: PackedArray, scratch: Path) -> pa.Buffer:
        blocks = self._hashed_blocks(self._info_of(packed), packed.member)
        if packed.size <= LARGEST_READ:
            return pa.py_buffer(b"".join(blocks))
        path = scratch / packed.member
        if not path.exists():
            with path.with_suffix(".partial").open("wb") as file:
                file.writelines(blocks)
            path.with_suffix(".partial").replace(path)
        with pa.memory_map(os.fsencode(path)) as mapped:
            return mapped.read_buffer()

    def _info_of(self, packed: PackedArray) -> ZipInfo:
        if not DIGEST.fullmatch(packed.member):
            raise damaged_pack(self.path, f"{quoted(packed.member)} is not a hash")
        info = self._info(member_name(packed.member))
        if info.file_size != packed.size:
            raise damaged_pack(self.path, f"{quoted(info.filename)} is not of the size listed")
        return info

    def _info(self, name: str) -> ZipInfo:
        try:
            info = self._archive.getinfo(name)
        except KeyError:
            raise damaged_pack(self.path, f"it has no {quoted(name)}") from None
        # zipfile puts no bound on what the other methods expand to in one step.
        if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise damaged_pack(self.path, f"{quoted(name)} is not compressed with deflate")
        return info

    def _content(self, name: str, largest: int) -> bytes:
        info = self._info(name)
        if info.file_size > largest:
            raise damaged_pack(self.path, f"{quoted(name)} claims {info.file_size:,} bytes")
        return b"".join(self._blocks(info))

    def _hashed_blocks(self, info: ZipInfo, digest: str) -> Iterator[bytes]:
        hasher = blake3()
        for block in self._blocks(info):
            hasher.update(block)
            yield block
        if hasher.hexdigest() != digest:
            raise damaged_pack(self.path, f"{quoted(info.filename)} does not match its hash")

    def _blocks(self, info: ZipInfo) -> Iterator[bytes]:
        """zipfile stops at the size that the archive declares, however much more would follow."""
        with _zip_faults(self.path), self._archive.open(info) as member:
            while block := member.read(BLOCK):
                yield block


def _find_fault(arrays: dict[Key, pa.Array], n: int) -> str | None:
    described = {key: (str(array.type), len(array)) for key, array in arrays.items()}
    if fault := find_fault(described, n, len(arrays.get(("src", ""), ())), with_derived=False):
        return fault
    for (role, _), array in arrays.items():
        if array.null_count and not ROLES[role].nullable:
            return f"its {role} has a null, which does not fit that role"
        if role in ("src", "dst") and first_outside(to_numpy(array), n) is not None:
            return f"its {role} holds an id that is not among its {n} nodes"
    return None


@contextmanager
def _zip_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_ZIP_FAULTS, OverflowError) as error:
        raise damaged_pack(path, quoted(str(error) or "it ends too soon")) from None


@contextmanager
def reading_pack(path: Path) -> Iterator[PackReader]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(
            f"cannot read {quoted(str(path))}: {error.strerror}\nCheck the path of the pack."
        ) from None
    with file:
        if not file.seekable():
            raise InputError(f"{quoted(str(path))} is a pipe\nSave the pack to a file first.")
        if file.read(2) != b"PK":
            raise _not_a_pack(path)
        with _zip_faults(path):
            archive = ZipFile(file)
        if not {INDEX, INDEX_HASH} & set(archive.namelist()):
            raise _not_a_pack(path)
        yield PackReader(path, archive)


def _not_a_pack(path: Path) -> GraphStoreError:
    return InputError(
        f"{quoted(str(path))} is not a pack\n"
        "Pass a file that pack wrote. Other files of graphs are read by import."
    )
