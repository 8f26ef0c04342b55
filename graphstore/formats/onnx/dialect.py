"""What a diff needs of a model and only its skeleton has, such as its functions' opsets.

A stored model is compared without the onnx package, so this reads protobuf's wire format itself.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from blake3 import blake3

from graphstore.dataflow import attrs
from graphstore.dataflow.extraction import enclosing_owners
from graphstore.dataflow.origin import Dialect, origin_of, plain_dialect
from graphstore.dataflow.structure import Kind, Structure, stored_data
from graphstore.errors import MissingPackageError
from graphstore.formats.onnx import FIRST_IR_WITH_PLAIN_INITIALIZERS, SKELETON
from graphstore.graph.attributes import Columns
from graphstore.graph.parts import Parts

# The numbers of fields in onnx.proto.
_MODEL_FUNCTIONS = 25
_NAME, _FUNCTION_OPSETS, _FUNCTION_DEFAULTS = 1, 9, 11
_OPSET_DOMAIN, _OPSET_VERSION = 1, 2
_GRAPH, _GRAPHS, _DOC_STRING = 6, 11, 13
_BLOB_NAME = re.compile(rb"graphstore:[a-z]+\x12(.)(?=tensor \d)", re.DOTALL)

Message = dict[int, list[Any]]


def dialect_of(parts: Parts, structure: Structure) -> Dialect:
    with stored_data():
        opsets = plain_dialect(parts, structure).opsets
        calls = _calls(structure)
        functions = _Functions(parts.blobs if calls else {})
        facts: dict[str, dict[int, str]] = defaultdict(dict)
        scope_opsets, numbers = [0], {}
        for number, scope in enumerate(structure.scopes[1:], 1):
            if number not in calls:
                scope_opsets.append(scope_opsets[scope.parent])
                continue
            # A function's number is that of its block, and the main graph's is 0.
            function = scope.source - 1
            if function not in numbers:
                numbers[function] = len(opsets)
                opsets.append(opsets[0] | functions.opsets(function))
            scope_opsets.append(numbers[function])
            for name, digest in functions.hidden_defaults(function, calls[number]):
                facts[f"default of {name}"][scope.owner] = digest
        ir_version = json.loads(parts.metadata)["ir_version"]
        has_defaults = ir_version >= FIRST_IR_WITH_PLAIN_INITIALIZERS
        dialect = Dialect(opsets, scope_opsets, facts, has_defaults, orders_bodies=False)
        return dialect if enclosing_owners(parts) is None else _of_cut(parts, structure, dialect)


def _calls(structure: Structure) -> dict[int, str]:
    """For the scope of each function, the attributes of its call."""
    owned = structure.owned_scopes
    owners = zip(owned.values(), structure.nodes(list(owned)), strict=True)
    return {scopes[0]: node.attrs for scopes, node in owners if node.rule == "onnx_function"}


def _of_cut(parts: Parts, structure: Structure, dialect: Dialect) -> Dialect:
    try:
        return origin_of(parts, structure).complete(dialect)
    except MissingPackageError:
        # Then only cuts from the same place in the same model are known to mean the same.
        digest = blake3(repr(enclosing_owners(parts)).encode())
        digest.update(parts.blobs[SKELETON].numpy().data)
        first = structure.of_kind(0, Kind.OUTPUT)[:1].tolist()
        origin = dict.fromkeys(first, digest.hexdigest(16))
        return dialect._replace(facts={**dialect.facts, "cut from": origin})


class _Functions:
    def __init__(self, blobs: Columns) -> None:
        self._blobs = blobs
        model = _parse(blobs[SKELETON].numpy().tobytes() if blobs else b"")
        self._texts: list[bytes] = model[_MODEL_FUNCTIONS]
        self._messages = list(map(_parse, self._texts))
        self._digests: dict[tuple[int, str], str] = {}

    def opsets(self, function: int) -> dict[str, int]:
        entries = map(_parse, self._messages[function][_FUNCTION_OPSETS])
        found = {_text(e, _OPSET_DOMAIN): [0, *e[_OPSET_VERSION]][-1] for e in entries}
        return {"" if domain == "ai.onnx" else domain: v % 2**63 for domain, v in found.items()}

    def hidden_defaults(self, function: int, call: str) -> Iterator[tuple[str, str]]:
        """Digests of the defaults that a call's attributes do not show in full.

        One is behind a reference, which the outer call may leave unset. Another is a graph.
        """
        if '"ref"' not in call and '"digest"' not in call:
            return
        given = attrs.decode(call)
        for default in map(_parse, self._messages[function][_FUNCTION_DEFAULTS]):
            name, is_graph = _text(default, _NAME), bool(default[_GRAPH] or default[_GRAPHS])
            if is_graph or (isinstance(given.get(name), dict) and "ref" in given[name]):
                if (function, name) not in self._digests:
                    self._digests[function, name] = self._digest(function, default, is_graph)
                yield name, self._digests[function, name]

    def _digest(self, function: int, default: Message, is_graph: bool) -> str:
        fields = [v for number in sorted(default) if number != _DOC_STRING for v in default[number]]
        pieces = [value if isinstance(value, bytes) else b"%d" % value for value in fields]
        if is_graph:
            pieces.append(repr(sorted(self.opsets(function).items())).encode())
            uncalled = dict(enumerate(self._messages))
            for piece in pieces:  # It grows by the functions that the graph may call.
                called = [n for n, f in uncalled.items() if b"".join(f[_NAME][-1:]) in piece]
                pieces += [self._texts[number] for number in called]
                uncalled = {n: f for n, f in uncalled.items() if n not in called}
        return digest_with_weights(pieces, self._blobs)


def digest_with_weights(pieces: list[bytes], blobs: Columns) -> str:
    """Of pieces of a skeleton, and of the tensors that were taken out of them."""
    digest = blake3()
    for piece in pieces:
        digest.update(b"%d:%b" % (len(piece), piece))
        for mark in _BLOB_NAME.finditer(piece):
            name = piece[mark.end() : mark.end() + ord(mark[1])].decode(errors="replace")
            if name in blobs:
                digest.update(blobs[name].numpy().data)
    return digest.hexdigest(16)


def _text(message: Message, field: int) -> str:
    return b"".join(message[field][-1:]).decode("utf-8", "backslashreplace")


def _parse(data: bytes) -> Message:
    """The values of each field: an int for a varint, else bytes."""
    fields: Message = defaultdict(list)
    at, groups = 0, 0
    while at < len(data):
        tag, at = _varint(data, at)
        value: int | bytes
        if tag & 7 in (3, 4):  # ONNX has no groups, but protobuf keeps unknown fields.
            groups += 1 if tag & 7 == 3 else -1
            continue
        if tag & 7 == 0:
            value, at = _varint(data, at)
        else:
            size, at = _varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
            value, at = data[at : at + size], at + size
        if not groups:
            fields[tag >> 3].append(value)
    if at > len(data):
        raise ValueError("a message is cut short")
    return fields


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value, at = value | (data[at] & 0x7F) << shift, at + 1
        if data[at - 1] < 0x80:
            return value, at
    raise ValueError("a number is too long")
