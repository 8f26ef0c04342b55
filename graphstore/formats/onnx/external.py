"""Tensors that lie in files beside their model."""

import hashlib
import math
import os
import re
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from onnx import TensorProto

from graphstore.errors import InputError
from graphstore.formats.base.source import STANDARD_STREAM, Source, is_stream
from graphstore.formats.onnx.index import text
from graphstore.formats.onnx.value_types import tensor_type_text
from graphstore.system.memory import check_memory
from graphstore.system.reporting import counted, quoted, warn

# A runtime can map a tensor that begins on a page. Padding small ones would only waste room.
_PAGE = 4096
_SMALLEST_ALIGNED = 1 << 20

# The bits of an element, by the number of its type: an older onnx package lacks some of the names.
_TYPES_OF_WIDTH = {
    2: (25, 26),
    4: (21, 22, 23),
    6: (27, 28),
    8: (2, 3, 9, 17, 18, 19, 20, 24),
    16: (4, 5, 10, 16),
    32: (1, 6, 12),
    64: (7, 11, 13, 14),
    128: (15,),
}
_BITS = {element: bits for bits, elements in _TYPES_OF_WIDTH.items() for element in elements}
_LARGEST_FILE = 2**63

_sha1 = partial(hashlib.sha1, usedforsecurity=False)


def raw_length(tensor: TensorProto) -> int | None:
    """The bytes that its type and shape call for, or None if they do not tell."""
    bits = _BITS.get(tensor.data_type)
    if bits is None or tensor.HasField("segment") or min(tensor.dims, default=0) < 0:
        return None
    return min(-(-bits * math.prod(tensor.dims) // 8), _LARGEST_FILE)


def reference_of(tensor: TensorProto) -> dict[str, str]:
    return {text(entry.key): text(entry.value) for entry in tensor.external_data}


class ExternalReader:
    """Weights are copied, not mapped: a graph must outlast any change to the files it came from."""

    def __init__(self, source: Source) -> None:
        self._label = source.label
        is_piped = source.path == STANDARD_STREAM or is_stream(source.path)
        self._model = None if is_piped else Path(source.path)
        self._missing: list[str] = []
        self._digests: dict[Path, str] = {}
        self._total = 0

    def read(self, tensor: TensorProto) -> bytes | None:
        """The tensor's bytes, or None if their file is not there."""
        reference = reference_of(tensor)
        location = reference.get("location", "")
        try:
            path = self._find(tensor, location)
            if path is None or not path.exists():
                self._missing.append(location)
                return None
            if not path.is_file():
                raise self._refused(tensor, location, "is not a regular file")
            with path.open("rb") as file:
                offset, length = self._span(tensor, reference, os.fstat(file.fileno()).st_size)
                self._total += length
                check_memory(self._total, f"the external data of {self._label}")
                file.seek(offset)
                data = file.read(length)
            if reference.get("checksum"):
                self._verify(reference, path, data)
            return data
        except OSError as error:
            raise self._refused(tensor, location, f"cannot be read: {error.strerror}") from None

    def warn_of_missing(self) -> None:
        if self._missing:
            files = sorted(set(self._missing))
            warn(
                f"{self._label} keeps {counted(len(self._missing), 'tensor')} in "
                f"{quoted(files if files[1:] else files[0])}, not found beside it; "
                "the graph has the references and not the weights"
            )

    def _find(self, tensor: TensorProto, location: str) -> Path | None:
        if not location or "\0" in location:
            raise self._refused(tensor, location, "is no file's name")
        climbs = os.path.normpath(location.replace("\\", "/")).split("/")[0] == ".."
        if climbs or PureWindowsPath(location).anchor:
            raise self._refused(tensor, location, "is outside the model's folder")
        if self._model is None:
            return None
        path = Path(os.path.realpath(self._model.parent / location))
        # A download cache links both the model and its data into one other folder.
        is_beside_target = path.parent == self._model.resolve().parent
        if not is_beside_target and not path.is_relative_to(self._model.parent.resolve()):
            raise self._refused(tensor, location, "links to a place outside the model's folder")
        return path

    def _span(self, tensor: TensorProto, reference: dict[str, str], size: int) -> tuple[int, int]:
        location = reference["location"]
        try:
            offset = int(reference.get("offset") or 0)
            stated = int(reference.get("length") or 0)
        except ValueError:
            raise self._refused(tensor, location, "is given no numeric offset and length") from None
        # To ONNX Runtime too, a length of 0 is none.
        needed = raw_length(tensor)
        length = stated or (size - offset if needed is None else needed)
        if not 0 <= offset <= offset + length <= size:
            fault = f"has {counted(size, 'byte')}, and so not {offset:,} to {offset + length:,}"
            raise self._refused(tensor, location, fault)
        if needed not in (None, length):
            raise InputError(
                f"{self._label} gives the tensor {quoted(text(tensor.name))} "
                f"{counted(length, 'byte')} of {quoted(location)}, but a "
                f"{tensor_type_text(tensor)} has {needed:,}\n"
                "Export the model again, or correct the tensor's length or shape."
            )
        return offset, length

    def _verify(self, reference: dict[str, str], path: Path, data: bytes) -> None:
        """A checksum is the whole file's SHA-1. That of the tensor's own bytes vouches as well."""
        location, checksum = quoted(reference["location"]), reference["checksum"].strip().lower()
        is_first, is_sha1 = path not in self._digests, re.fullmatch("[0-9a-f]{40}", checksum)
        if is_first:
            with path.open("rb") as file:
                self._digests[path] = hashlib.file_digest(file, _sha1).hexdigest()
        if not is_sha1:
            if is_first:
                warn(f"{self._label} has a checksum for {location} that is no SHA-1: not checked")
        elif checksum != self._digests[path] and checksum != _sha1(data).hexdigest():
            raise InputError(
                f"{location} is not the data that {self._label} was saved with: its SHA-1 is "
                f"{self._digests[path]}, not {checksum}\n"
                "Copy both files again. If it was changed on purpose, remove the model's checksums."
            )

    def _refused(self, tensor: TensorProto, location: str, fault: str) -> InputError:
        return InputError(
            f"{self._label} keeps the tensor {quoted(text(tensor.name))} in {quoted(location)}, "
            f"which {fault}\nExternal data must be a whole file in the model's folder, "
            "named by a relative path."
        )


def write_external(tensor: TensorProto, data: memoryview, file: BinaryIO, location: str) -> None:
    """Append `data` to `file`, and make the tensor refer to it."""
    if len(data) >= _SMALLEST_ALIGNED:
        file.write(bytes(-file.tell() % _PAGE))
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in ("location", location), ("offset", file.tell()), ("length", len(data)):
        tensor.external_data.add(key=key, value=str(value))
    file.write(data)
