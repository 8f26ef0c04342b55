"""From a `Dataflow` back to a model's file, and a file of weights beside it if need be."""

import os
from contextlib import ExitStack
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from graphstore.dataflow import Dataflow
from graphstore.dataflow.extraction import enclosing_owners
from graphstore.dataflow.structure import stored_data
from graphstore.errors import InputError
from graphstore.formats.base.source import (
    STANDARD_STREAM,
    compressing,
    is_stream,
    replacing,
    split_name,
)
from graphstore.formats.onnx import SKELETON
from graphstore.formats.onnx.codec import encode
from graphstore.formats.onnx.cut import model_of
from graphstore.formats.onnx.external import reference_of, write_external
from graphstore.formats.onnx.index import Index, text
from graphstore.formats.onnx.movable import movable_tensors
from graphstore.formats.onnx.order import rename_hidden, sort_model
from graphstore.formats.onnx.tensors import Detached, unmark
from graphstore.formats.options import WriteOptions
from graphstore.graph import Graph
from graphstore.graph.internals import parts_of
from graphstore.query import is_dag, topological_sort
from graphstore.system.reporting import counted, note, progress, quoted, warn

LARGEST_MESSAGE = 2**31 - 1
# A smaller tensor may be one that the shape inference of some runtime's own operator reads.
_SMALLEST_EXTERNAL = 1 << 10
# For the tag and length of a tensor's bytes, and the longer lengths of the messages round it.
_OVERHEAD = 64


def export_model(graph: Graph, path: str, options: WriteOptions) -> None:
    blobs = parts_of(graph).blobs
    if "fx" in blobs:
        raise InputError(
            f"cannot write {quoted(path)} as ONNX: this model came from PyTorch, with no ONNX "
            "model behind it\nConvert it with torch.onnx.export(program, f=PATH), and gs.read that."
        )
    if not isinstance(graph, Dataflow) or SKELETON not in blobs:
        what = "was built from operators" if isinstance(graph, Dataflow) else "is a plain graph"
        raise InputError(
            f"cannot write {quoted(path)} as ONNX: this {what}, with no ONNX model behind it\n"
            "Only an imported model, or a cut of one, can be. Choose a format such as .csv."
        )
    if options.sort:
        topological_sort(graph)  # For a CycleError with the graph's own names.
    with stored_data(DecodeError):
        model = model_of(parts_of(graph), graph._structure)
        if options.sort or (enclosing_owners(parts_of(graph)) is not None and is_dag(graph)):
            sort_model(model)
            rename_hidden(model)
        index = Index(model)
        tensors = list(index.tensors())
        found = [unmark(tensor, blobs) or _attached(tensor) for tensor in tensors]
    weights = [weight for weight in found if weight is not None]
    inside, outside = _divide(index, weights, path, options.external_data)
    absent = [reference_of(t) for t in tensors if t.data_location == TensorProto.EXTERNAL]
    for tensor, data, _ in inside:
        tensor.raw_data = bytes(data)
    _write(model, outside, path, {reference.get("location", "") for reference in absent})


def _attached(tensor: TensorProto) -> Detached | None:
    data = tensor.raw_data
    return Detached(tensor, memoryview(data), was_external=False) if data else None


def _divide(
    index: Index, weights: list[Detached], path: str, external_data: bool | None
) -> tuple[list[Detached], list[Detached]]:
    """The weights that go inside the model's file, and those that go beside it."""
    detached = [weight for weight in weights if not weight.tensor.HasField("raw_data")]
    size = index.model.ByteSize() + sum(len(weight.data) + _OVERHEAD for weight in detached)
    is_too_large = size > LARGEST_MESSAGE
    has_folder = path != STANDARD_STREAM and not is_stream(path)
    if is_too_large and (external_data is False or not has_folder):
        raise InputError(
            f"the model takes {size:,} bytes, and one ONNX file holds at most 2 GiB\n"
            "Write it to a file, with external_data=True (--external-data)."
        )
    if external_data and not has_folder:
        raise InputError(
            f"external data needs a folder to lie in, and {quoted(path)} is a stream\n"
            "Name a file, or leave out external_data= (--external-data)."
        )
    moves_large = bool(external_data or is_too_large)
    keeps_external = external_data is None and has_folder
    chosen = [
        weight
        for weight in weights
        if (moves_large and len(weight.data) >= _SMALLEST_EXTERNAL)
        or (keeps_external and weight.was_external)
    ]
    leaving = _leaving(index, chosen, size - LARGEST_MESSAGE) if chosen else set()
    inside = [weight for weight in weights if id(weight.tensor) not in leaving]
    return inside, [weight for weight in weights if id(weight.tensor) in leaving]


def _leaving(index: Index, chosen: list[Detached], excess: int) -> set[int]:
    """The `id` of each chosen tensor that may leave, or has to for the file to shed `excess` bytes.

    Protobuf hands out one object for a tensor as long as that is held.
    """
    leaving = {id(weight.tensor) for weight in chosen} & set(map(id, movable_tensors(index)))
    excess -= sum(len(weight.data) for weight in chosen if id(weight.tensor) in leaving)
    kept = [weight for weight in chosen if id(weight.tensor) not in leaving]
    for tensor, data, _ in sorted(kept, key=lambda weight: -len(weight.data)):
        if excess <= 0:
            break
        warn(
            f"the tensor {quoted(text(tensor.name))} goes beside the model, where onnx.load or "
            "shape inference will not find it: one ONNX file holds at most 2 GiB"
        )
        leaving.add(id(tensor))
        excess -= len(data)
    return leaving


def _write(model: ModelProto, outside: list[Detached], path: str, absent: set[str]) -> None:
    stem, extension, codec = split_name(path)
    # Never the name that the data came with, which another model in this folder may be using.
    location = f"{stem + extension if codec else Path(path).name}.data"
    if outside and location in map(os.path.normpath, absent):
        raise InputError(
            f"the model refers to weights in {quoted(location)} that were missing at import, and "
            "its other weights would go to a file of that name\nChoose another name for the model."
        )
    # Neither file is replaced until both are written.
    with ExitStack() as files:
        file = files.enter_context(replacing(path))
        if outside:
            data_file = files.enter_context(replacing(str(Path(path).with_name(location))))
            with progress(
                "Writing weights", sum(len(weight.data) for weight in outside)
            ) as advance:
                for tensor, data, _ in outside:
                    write_external(tensor, data, data_file, location)
                    advance(len(data))
        with compressing(file, codec) as sink:
            sink.write(encode(model, path))
        if outside:
            file.flush()
            os.fsync(file.fileno())
    if outside:
        note(f"wrote {counted(len(outside), 'tensor')} to {quoted(location)} beside the model")
    if absent:
        note(f"the model still refers to {quoted(sorted(absent))}, which the import did not find")
