"""Taking large tensors out of a model into blobs, and putting them back.

A tensor that has been taken out ends its `external_data` with a mark: the key says what the blob
holds, and the value is the blob's name.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from blake3 import blake3
from onnx import ModelProto, TensorProto, numpy_helper

from graphstore.dataflow.extraction import SMALLEST_WEIGHT
from graphstore.formats.onnx import SKELETON
from graphstore.formats.onnx.external import ExternalReader, raw_length, reference_of
from graphstore.formats.onnx.index import Initializer, dense_parts
from graphstore.formats.onnx.value_types import tensor_type_text
from graphstore.graph.attributes import Columns
from graphstore.graph.column import Column

# The blob is the raw_data; or the bytes from an external file; or the whole TensorProto.
RAW, EXTERNAL, PROTO = MARKS = "graphstore:raw", "graphstore:external", "graphstore:proto"

TYPED_FIELDS = [f"{kind}_data" for kind in "float int32 string int64 double uint64".split()]  # noqa: SIM905
_DIGEST_BYTES = 16


def blob_of(data: bytes | memoryview) -> Column:
    return Column.of(np.frombuffer(data, np.uint8))


def bytes_of(blob: Column) -> memoryview:
    return blob.numpy().data


def parse_skeleton(blobs: Columns) -> ModelProto:
    model: ModelProto = ModelProto.FromString(bytes(bytes_of(blobs[SKELETON])))
    return model


class Weights:
    """The blobs of one model, as they are taken out of it.

    A model from a file has `external`. One made from a skeleton has that skeleton's blobs.
    """

    def __init__(self, external: ExternalReader | None, earlier: Columns | None = None) -> None:
        self._external, self._earlier = external, earlier
        self.blobs: dict[str, Column] = {}

    def take(self, tensor: Initializer, claims: list[str]) -> dict[str, Any]:
        """A tensor's type, size and digest. The names of any new blobs are added to `claims`."""
        digest, size = blake3(), 0
        for part in dense_parts(tensor):
            content, length = self._take(part, claims)
            digest.update(f"{tensor_type_text(part)}{len(content)}:".encode())
            digest.update(content)
            size += length
        return {
            "type": tensor_type_text(tensor),
            "bytes": size,
            "digest": digest.hexdigest(_DIGEST_BYTES),
        }

    def _take(self, tensor: TensorProto, claims: list[str]) -> tuple[bytes | memoryview, int]:
        """What stands for the tensor's values wherever they are kept, and their size."""
        if self._earlier and (kept := unmark(tensor, self._earlier)):
            claims.append(self._detach(tensor, EXTERNAL if kept.was_external else RAW, kept.data))
            return kept.data, len(kept.data)
        if tensor.data_location == TensorProto.EXTERNAL:
            data = self._external.read(tensor) if self._external else None
            if data is not None:
                # As onnx.load leaves it.
                tensor.ClearField("external_data")
                tensor.data_location = TensorProto.DEFAULT
                claims.append(self._detach(tensor, EXTERNAL, data))
                return data, len(data)
            reference = reference_of(tensor)
            data, length = repr(sorted(reference.items())).encode(), reference.get("length", "")
            stated = int(length) if length.isdecimal() and len(length) < 20 else 0
            size = stated or raw_length(tensor) or 0
        elif tensor.HasField("raw_data"):
            data = tensor.raw_data
            if (size := len(data)) >= SMALLEST_WEIGHT:
                claims.append(self._detach(tensor, RAW, data))
                return data, size
        else:
            data, size = _typed_values(tensor)
        # One that comes with a mark of ours must not be taken for one that we marked.
        if len(data) >= SMALLEST_WEIGHT or _is_marked(tensor):
            claims.append(self._detach(tensor, PROTO, tensor.SerializeToString()))
        return data, size

    def _detach(self, tensor: TensorProto, mark: str, data: bytes | memoryview) -> str:
        # Numbers rather than hashes, so that new values for large weights leave the skeleton alone.
        name = f"tensor {len(self.blobs)}"
        self.blobs[name] = blob_of(data)
        for field in TYPED_FIELDS if mark == PROTO else ["raw_data"]:
            tensor.ClearField(field)
        tensor.external_data.add(key=mark, value=name)
        return name


def _typed_values(tensor: TensorProto) -> tuple[bytes, int]:
    """The values as raw_data would hold them, so that the same weights have the same digest."""
    if tensor.data_type != TensorProto.STRING:
        # A malformed tensor, or one of a type newer than the onnx package, is still kept as it is.
        with suppress(ValueError, TypeError, LookupError, ArithmeticError):
            data = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
            return data, len(data)
    values = TensorProto(**{field: getattr(tensor, field) for field in TYPED_FIELDS})
    data = values.SerializeToString()
    return data, sum(map(len, tensor.string_data)) if tensor.string_data else len(data)


def _is_marked(tensor: TensorProto) -> bool:
    return bool(tensor.external_data) and tensor.external_data[-1].key in MARKS


class Detached(NamedTuple):
    """A tensor, and the raw bytes that belong in it."""

    tensor: TensorProto
    data: memoryview
    was_external: bool


def unmark(tensor: TensorProto, blobs: Columns) -> Detached | None:
    """Restore the tensor but for raw bytes, which the caller puts inside it or in a file."""
    if not _is_marked(tensor):
        return None
    mark = tensor.external_data.pop()
    data = bytes_of(blobs[mark.value])
    if mark.key == RAW:
        return Detached(tensor, data, was_external=False)
    if mark.key == EXTERNAL:
        # Where a reference had no length, release 0.1 stored all the rest of the file.
        return Detached(tensor, data[: raw_length(tensor)], was_external=True)
    tensor.ParseFromString(bytes(data))
    return None


def restore(tensor: TensorProto, blobs: Columns) -> None:
    """Put the tensor's values back inside it."""
    if detached := unmark(tensor, blobs):
        tensor.raw_data = bytes(detached.data)


def restore_if_small(tensor: TensorProto, blobs: Columns) -> None:
    """A small tensor is a blob only if it was external data."""
    blob = blobs.get(tensor.external_data[-1].value) if _is_marked(tensor) else None
    if blob is not None and len(blob) < SMALLEST_WEIGHT:
        restore(tensor, blobs)
