"""What a model loses on its way through text. Another spelling of the same thing is no loss."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import ModelProto, TensorProto, numpy_helper

from graphstore.formats.onnx.tensors import TYPED_FIELDS
from graphstore.system.reporting import counted

_VALUE_FIELDS = ["raw_data", *TYPED_FIELDS]
_WORDS = {
    "attribute_proto": "default attributes",
    "dim_value": "size",
    "doc_string": "doc string",
    "metadata_props": "metadata",
    "sparse_initializer": "sparse initializers",
    "training_info": "training graphs",
    "value_info": "inner types",
} | dict.fromkeys(["f", "floats", "s", "strings", "sparse_tensor", "sparse_tensors"], "value")
_NOUNS = {"ValueInfoProto": "value", "TypeProto": "type", "Tensor": "type"}


def losses(model: ModelProto, copy: ModelProto) -> list[str]:
    """Each kind of thing that the copy lacks or has changed, as in "the doc string of 2 nodes"."""
    counts: Counter[tuple[str, str]] = Counter()
    pairs: list[tuple[Any, Any]] = [(model, copy)]
    while pairs:
        old, new = pairs.pop()
        if old != new:
            name = old.DESCRIPTOR.name
            noun = _NOUNS.get(name, name.removesuffix("Proto").lower())
            counts.update((_WORDS.get(field, field), noun) for field in _lost(old, new, pairs))
    return [
        f"the {field} of {'the model' if noun == 'model' else counted(count, noun)}"
        for (field, noun), count in sorted(counts.items())
    ]


def _lost(old: Any, new: Any, pairs: list[tuple[Any, Any]]) -> Iterator[str]:
    """The fields that differ. The messages within are added to `pairs`, to be compared next."""
    if len(UnknownFieldSet(old)):
        yield "unknown fields"
    is_tensor = isinstance(old, TensorProto)
    if is_tensor and not _same_values(old, new):
        yield "values"
    for field, before in old.ListFields():
        if is_tensor and field.name in _VALUE_FIELDS:
            continue
        after = getattr(new, field.name)
        if isinstance(before, Message):
            # An empty shape is a scalar's, and none is any shape.
            is_same = new.HasField(field.name) or (field.name != "shape" and not before.ByteSize())
            pairs += [(before, after)] if is_same else []
        elif field.message_type:
            is_same = len(before) == len(after)
            pairs += zip(before, after, strict=True) if is_same else []
        elif field.type == field.TYPE_FLOAT:
            is_same = _same_numbers(np.array(before), np.array(after))
        else:
            # Text that is not set is empty, but a size that is not set is not 0.
            is_same = before == after and (not field.containing_oneof or new.HasField(field.name))
        if not is_same:
            yield field.name


def _same_values(old: TensorProto, new: TensorProto) -> bool:
    # `to_array` would open the file of an external tensor.
    is_external = TensorProto.EXTERNAL in (old.data_location, new.data_location)
    if not is_external and old.data_type != TensorProto.STRING:
        with suppress(ValueError, TypeError, LookupError, ArithmeticError):  # It is malformed.
            return _same_numbers(numpy_helper.to_array(old), numpy_helper.to_array(new))
    return all(getattr(old, field) == getattr(new, field) for field in _VALUE_FIELDS)


def _same_numbers(old: np.ndarray[Any, Any], new: np.ndarray[Any, Any]) -> bool:
    """Bit for bit, but that any NaN is as good as another."""
    if old.shape != new.shape or old.dtype != new.dtype:
        return False
    has_number = (old == old) | (new == new)
    return bool(old[has_number].tobytes() == new[has_number].tobytes())
