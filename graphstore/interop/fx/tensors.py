"""Types as text, and a program's tensors as blobs.

Tensors are numbered. A large one is a blob of its own, so that versions share it. The small ones
lie end to end in `SMALL`, and tensor k between the offsets k and k + 1 of `OFFSETS`.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from graphstore.dataflow.extraction import SMALLEST_WEIGHT
from graphstore.dataflow.ops import NO_SOURCE, Source
from graphstore.errors import InputError
from graphstore.graph.column import Column
from graphstore.system.reporting import quoted, reason

OFFSETS, SMALL = "fx", "small tensors"
# ONNX's names, where they differ from torch's by more than an underscore.
ELEMENTS = {"float32": "float", "float64": "double"}
_SCALARS = {"bool": "bool[]", "int": "int64[]", "float": "double[]"}
_DIGEST_BYTES = 16


def is_tensor(example: Any) -> bool:
    """Also of the summary that `ShapeProp` leaves, which is a named tuple."""
    return hasattr(example, "dtype") and hasattr(example, "requires_grad")


def scalar_type(example: Any) -> str:
    """Of a Python number or a symbolic one; else `""`."""
    return _SCALARS.get(type(example).__name__.removeprefix("Sym").lower(), "")


def type_text(example: Any) -> str:
    """Such as `float[s0,4]`, as an ONNX model's types are written. `""` if there is no such."""
    if is_tensor(example):
        element = str(example.dtype).removeprefix("torch.")
        text = ELEMENTS.get(element, element.replace("_", ""))
        if not getattr(example, "is_nested", False):
            text += f"[{','.join(map(str, example.shape))}]".replace(" ", "")
        return f"sparse_tensor({text})" if _is_sparse(example) else text
    if isinstance(example, list | tuple):
        items = set(map(type_text, example))
        if len(items) > 1:
            items = {item.partition("[")[0] for item in items}
        return f"sequence({items.pop()})" if len(items) == 1 and "" not in items else ""
    return scalar_type(example)


def _is_sparse(tensor: Any) -> bool:
    return "sparse" in str(getattr(tensor, "layout", ""))


class Constant(NamedTuple):
    attrs: dict[str, Any]
    source: Source = NO_SOURCE
    # The same for tensors that share memory.
    storage: Hashable = None


class Weights:
    """Copies of the tensors of one program. One that is met twice is copied once."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        # Each is kept alive, so that no other takes its address.
        self._taken: dict[Hashable, tuple[Any, Constant]] = {}
        self._large: dict[str, Column] = {}
        self._small = bytearray()
        self._offsets = [0]

    def blobs(self) -> dict[str, Column]:
        small = {OFFSETS: np.array(self._offsets, "<i8").tobytes(), SMALL: bytes(self._small)}
        columns = {name: Column.of(np.frombuffer(data, np.uint8)) for name, data in small.items()}
        return columns | self._large

    def take(self, tensor: Any, name: str) -> Constant:
        try:
            # A backend may be called in a mode that would make every copy a fake.
            with self._torch.utils._python_dispatch._disable_current_modes():
                storage, view = self._place(tensor)
                if (storage, view) not in self._taken:
                    self._taken[storage, view] = tensor, self._copy(tensor.detach(), storage)
                return self._taken[storage, view][1]
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"the tensor {quoted(name)} cannot be read: {reason(error)}\n"
                "Give the module a plain tensor in its place."
            ) from None

    def _place(self, tensor: Any) -> tuple[Hashable, Hashable]:
        """The tensor's memory, and how it reads that."""
        if tensor.layout != self._torch.strided or tensor.is_quantized:
            return id(tensor), None
        view = type_text(tensor), str(tensor.stride()), str(tensor.storage_offset())
        return tensor.untyped_storage()._cdata, (*view, tensor.is_conj(), tensor.is_neg())

    def _copy(self, tensor: Any, storage: Hashable) -> Constant:
        attrs: dict[str, Any] = {}
        if tensor.is_meta or self._torch._subclasses.fake_tensor.is_fake(tensor):
            size = tensor.numel() * tensor.element_size()
            attrs = {"bytes": size} if isinstance(size, int) else {}
            return Constant({"type": type_text(tensor), **attrs}, storage=storage)
        if tensor.is_quantized:
            attrs, tensor = self._quantization(tensor), tensor.int_repr()
        text, data = type_text(tensor), self._bytes(tensor)
        digest = blake3(f"{text}{len(data)}:".encode()).update(data.data).hexdigest(_DIGEST_BYTES)
        number, claims = len(self._offsets) - 1, []
        if len(data) < SMALLEST_WEIGHT:
            self._small += data.data
        else:
            claims.append(f"tensor {number}")
            self._large[claims[0]] = Column.of(data)
        self._offsets.append(len(self._small))
        attrs = {"type": text, "bytes": len(data), "digest": digest, **attrs}
        return Constant(attrs, Source(number, tuple(claims)), storage)

    def _bytes(self, tensor: Any) -> NDArray[np.uint8]:
        """In row-major order. Of a sparse tensor, a row of indices for each axis, then values."""
        torch = self._torch
        if _is_sparse(tensor):
            tensor = tensor.to_dense() if tensor.dense_dim() else tensor
            entries = tensor.to_sparse_coo().coalesce()
            return np.concatenate([self._bytes(entries.indices()), self._bytes(entries.values())])
        data = np.empty(tensor.numel() * tensor.element_size(), np.uint8)
        if len(data):
            plain = tensor.to_dense() if tensor.is_mkldnn else tensor
            torch.from_numpy(data).view(tensor.dtype).view(tensor.shape).copy_(plain)
        return data

    def _quantization(self, tensor: Any) -> dict[str, Any]:
        if tensor.qscheme() == self._torch.per_tensor_affine:
            return {"scale": tensor.q_scale(), "zero_point": tensor.q_zero_point()}
        return {
            "scale": tensor.q_per_channel_scales().tolist(),
            "zero_point": tensor.q_per_channel_zero_points().tolist(),
            "axis": tensor.q_per_channel_axis(),
        }
