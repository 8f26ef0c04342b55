"""A model from and to bytes: binary protobuf, or one of ONNX's three text forms."""

import re

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError
from onnx import ModelProto, parser, printer
from onnx.shape_inference import InferenceError

from graphstore.errors import InputError
from graphstore.formats.base.other_models import refuse_other_model
from graphstore.formats.base.source import Source, split_name
from graphstore.formats.base.text import as_utf8, top_as_utf8
from graphstore.formats.onnx.losses import losses
from graphstore.system.reporting import quoted, warn

_FORM_OF_EXTENSION = {
    **dict.fromkeys([".textproto", ".pbtxt", ".prototxt", ".txtpb"], "textproto"),
    **dict.fromkeys([".onnxtxt", ".onnxtext"], "onnxtxt"),
    ".onnxjson": "json",
}
_FORM_OF_START = {
    "json": re.compile(rb"\s*\{"),
    "onnxtxt": re.compile(rb"(\s|#.*\n)*+<"),
    "textproto": re.compile(rb"(\s|#.*\n)*+\w+\s*[:{]"),
}
_PARSE_ERRORS = (
    DecodeError,
    text_format.ParseError,
    json_format.ParseError,
    parser.ParseError,
    ValueError,
    IndexError,
    RuntimeError,
)
_FIRST_IR_WITH_OPSETS = 3


def decode(source: Source, encoding: str | None) -> ModelProto:
    """The content decides the form, so that a pipe serves as well as a file."""
    refuse_other_model(source.data, source.label)  # The format may have been named.
    form = "binary" if source.data.startswith(b"\x08") else _text_form(source.data)
    data = source.data if form == "binary" else as_utf8(source, encoding)
    try:
        model = _parse(data, form)
    except _PARSE_ERRORS as error:
        fault = f"the parser says {_parser_message(error)}"
        raise not_a_model(source.label, fault, is_text=form != "binary") from None
    # A file that is cut between two fields still parses.
    if not model.HasField("graph"):
        raise not_a_model(source.label, "it has no graph")
    if not model.opset_import and not 0 < model.ir_version < _FIRST_IR_WITH_OPSETS:
        raise not_a_model(source.label, "it imports no operator set")
    return model


def _text_form(data: bytes) -> str:
    text = top_as_utf8(data)
    return next((form for form, start in _FORM_OF_START.items() if start.match(text)), "binary")


def not_a_model(label: str, fault: str, *, is_text: bool = False) -> InputError:
    advice = "If it was cut short, or is a Git LFS pointer, download it again."
    if is_text:
        advice = "Correct the text there, or export the model again."
    return InputError(f"{label} is not a whole ONNX model: {fault}\n{advice}")


def _parser_message(error: Exception) -> str:
    """ONNX's own parser complains in bytes, and quotes a whole line before it gives the cause."""
    said = error.args[0] if error.args else ""
    message = said.decode(errors="replace") if isinstance(said, bytes) else str(error)
    return quoted(re.sub(r"\nError context:.*\n", " ", message))


def _parse(data: bytes, form: str) -> ModelProto:
    model = ModelProto()
    if form == "binary":
        model.ParseFromString(data)
    elif form == "onnxtxt":
        model = parser.parse_model(data.decode())
    else:
        (json_format if form == "json" else text_format).Parse(data.decode(), model)
    # The text parsers take deeper nesting than the binary one, which export relies on.
    return model if form == "binary" else ModelProto.FromString(model.SerializeToString())


def encode(model: ModelProto, path: str) -> bytes:
    """The form follows the file's name. Text is read back, since it cannot say everything."""
    form = _FORM_OF_EXTENSION.get(split_name(path)[1])
    if form is None:
        return bytes(model.SerializeToString())
    try:
        data = _as_text(model, form).encode()
        copy = _parse(data, form)
    except (*_PARSE_ERRORS, json_format.Error, InferenceError, TypeError) as error:
        raise InputError(
            f"cannot write {quoted(path)}: the model has no faithful text form "
            f"({_parser_message(error)})\nWrite a binary .onnx file."
        ) from None
    if lost := losses(model, copy):
        warn(
            f"{quoted(path)} will not read back as exactly this model: it loses {', '.join(lost)}\n"
            "Write a binary .onnx file to keep everything."
        )
    return data


def _as_text(model: ModelProto, form: str) -> str:
    if form == "onnxtxt":
        return printer.to_text(model)
    if form == "json":
        return str(json_format.MessageToJson(model, preserving_proto_field_name=True))
    return str(text_format.MessageToString(model))
