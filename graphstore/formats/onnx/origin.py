"""A model's answers that lie in its skeleton: the types of its values, and its constants."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto, TypeProto, helper, numpy_helper

from graphstore.dataflow.group import Grouping
from graphstore.dataflow.origin import Dialect, Origin
from graphstore.dataflow.structure import Kind, Node, stored_data
from graphstore.errors import InputError
from graphstore.formats.onnx import SKELETON
from graphstore.formats.onnx.cut import cut_model, model_of
from graphstore.formats.onnx.dialect import digest_with_weights
from graphstore.formats.onnx.external import reference_of
from graphstore.formats.onnx.functions import add_functions
from graphstore.formats.onnx.index import STANDARD_DOMAINS, Initializer, graphs_of
from graphstore.formats.onnx.order import rename_hidden, sort_model
from graphstore.formats.onnx.place import Place
from graphstore.formats.onnx.reader import describe_model, opsets_of, plain_attributes
from graphstore.formats.onnx.tensors import Weights, bytes_of, restore
from graphstore.formats.onnx.value_types import parse_type, type_text
from graphstore.graph.internals import parts_of
from graphstore.graph.once import once
from graphstore.graph.parts import Parts
from graphstore.system.memory import check_memory
from graphstore.system.reporting import quoted, reason

# Shape inference makes up such a name for each size that it cannot tell.
_MADE_UP = re.compile(r"(?<=[\[,])unk__\d+(?=[],])")
_DTYPES = {"value_float": np.float32, "value_int": np.int64, "value_string": object}


class ModelOrigin(Origin):
    def value_type(self, value: str, scope: int) -> str | None:
        with stored_data(DecodeError):
            found = self._place(scope).type_of(value)
        if found is None:
            return None
        return _MADE_UP.sub(lambda m: m[0] if m[0] in self._own_sizes else "?", type_text(found))

    def constant(self, value: str, node: int) -> NDArray[Any]:
        with stored_data(DecodeError):
            place = self._place(int(self.structure.scope_labels[node]))
            (record,) = self.structure.nodes([node])
            if record.kind != Kind.OP:
                return self._array(value, place.index.initializers[record.source])
            (operator,) = place.standalone([place.index.nodes[record.source]]).graph.node
        attributes = [a for a in operator.attribute if "value" in a.name]
        if operator.domain not in STANDARD_DOMAINS or len(attributes) != 1:
            raise _unreadable(value, "its operator is not ONNX's Constant with one value")
        content = helper.get_attribute_value(attributes[0])
        if isinstance(content, Initializer):
            return self._array(value, content)
        dtype = _DTYPES.get(attributes[0].name.removesuffix("s"))
        if dtype is object:
            content = np.char.decode(np.array(content, bytes), errors="backslashreplace")
        return np.array(content, dtype)

    def retyped(self, types: Mapping[str, str]) -> Parts:
        given = {value: _parse_type(value, written) for value, written in types.items()}
        with stored_data(DecodeError):
            model = cut_model(self._place(0), self.structure.bodies([0])[0], given)
            with suppress(InputError):  # A cut is written sorted, unless it has a cycle.
                sort_model(model)
            rename_hidden(model)
            typed = parts_of(describe_model(model, Weights(None, self.parts.blobs)))
        return replace(typed, metadata=self.parts.metadata)

    def outline(self, grouping: Grouping) -> Parts:
        with stored_data(DecodeError):
            model = model_of(self.parts, self.structure)
            add_functions(model, self.structure, grouping)
            return parts_of(describe_model(model, Weights(None, self.parts.blobs)))

    def complete(self, dialect: Dialect) -> Dialect:
        facts = defaultdict(dict, {name: dict(texts) for name, texts in dialect.facts.items()})
        structure = self.structure
        inputs = structure.of_kind(0, Kind.INPUT).tolist()
        for node, record in zip(inputs, structure.nodes(inputs), strict=True):
            found = self.value_type(record.outputs[0], 0)
            if found and found != record.type:
                facts["inferred type"][node] = found
        with stored_data(DecodeError):
            place = self._place(0)
            if place.blocks()[0].number:  # It lay in a function.
                outside = np.array(dialect.scope_opsets)[structure.scope_labels] == 0
                nodes = np.flatnonzero(outside & (structure.kinds == Kind.OP)).tolist()
                for node, record in zip(nodes, structure.nodes(nodes), strict=True):
                    for name, given in self._arguments(place, record).items():
                        facts[f"{name} of the call"][node] = given
            opsets = [opsets_of(place.standalone([])), *dialect.opsets[1:]]
        return dialect._replace(opsets=opsets, facts=facts)

    def _arguments(self, place: Place, record: Node) -> dict[str, str]:
        """What the call round a cut gives for the attributes that an operator refers to."""
        if '"ref"' not in record.attrs:
            return {}
        node = place.index.nodes[record.source]
        names = {attribute.name for attribute in node.attribute if attribute.ref_attr_name}
        (filled,) = place.standalone([node]).graph.node
        given = [attribute for attribute in filled.attribute if attribute.name in names]
        values = plain_attributes(given, Weights(None, self.parts.blobs), [])
        for name, graph in graphs_of(given):
            values[name] = digest_with_weights([graph.SerializeToString()], self.parts.blobs)
        return {name: repr(value) for name, value in values.items()}

    def _place(self, scope: int) -> Place:
        if scope not in self._places:
            self._places[scope] = Place(self.parts, self.structure, scope)
        return self._places[scope]

    @once
    def _places(self) -> dict[int, Place]:
        return {}

    @once
    def _own_sizes(self) -> set[str]:
        """Names like those made up, which an exporter has left in the model itself."""
        found = re.findall(rb"unk__\d+", bytes_of(self.parts.blobs[SKELETON]))
        return {name.decode() for name in found}

    def _array(self, value: str, tensor: Initializer) -> NDArray[Any]:
        try:
            if isinstance(tensor, TensorProto):
                return self._dense(value, tensor)
            return self._from_sparse(value, tensor)
        except InputError:
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise _unreadable(value, f"its tensor is malformed ({reason(error)})") from None

    def _dense(self, value: str, tensor: TensorProto) -> NDArray[Any]:
        whole = TensorProto()
        whole.CopyFrom(tensor)
        restore(whole, self.parts.blobs)
        if whole.data_location == TensorProto.EXTERNAL:
            raise InputError(
                f"the constant {quoted(value)} lies in "
                f"{quoted(reference_of(whole).get('location'))}, which the import did not find\n"
                "Put that file beside the model, and import it again."
            )
        return np.array(numpy_helper.to_array(whole))

    def _from_sparse(self, value: str, tensor: SparseTensorProto) -> NDArray[Any]:
        values, places = self._dense(value, tensor.values), self._dense(value, tensor.indices)
        check_memory(int(np.prod(tensor.dims, dtype=float)) * values.itemsize, quoted(value))
        dense = np.full(tensor.dims, "" if values.dtype == object else 0, values.dtype)
        # An index is a place in the flat tensor, or a row of coordinates.
        dense.put(
            places if places.ndim == 1 else np.ravel_multi_index(places.T, dense.shape), values
        )
        return dense


def _parse_type(value: str, written: str) -> TypeProto:
    try:
        return parse_type(written)
    except ValueError as error:
        raise InputError(
            f"the type of {quoted(value)} cannot be {quoted(written)}: {reason(error)}\n"
            "Write it like float[batch,?,384], int64[] for a scalar, or sequence(float[2])."
        ) from None


def _unreadable(value: str, fault: str) -> InputError:
    return InputError(
        f"the constant {quoted(value)} cannot be read: {fault}\n"
        "Check the model with onnx.checker, and export it again."
    )
