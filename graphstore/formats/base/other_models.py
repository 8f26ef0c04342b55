"""Other frameworks' model files, which are known only to say how to get ONNX from them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from graphstore.errors import InputError
from graphstore.formats.base.format import Format, Head, magic, opening
from graphstore.formats.base.source import label_of

_LENGTH = rb"[\x80-\xff]{0,4}[\0-\x7f]"
# A GraphDef begins with a node: its name, then its operator.
_GRAPH = rb"\n%b\n%b[ -~]+\x12[\x01-\x7f][A-Z_]" % (_LENGTH, _LENGTH)
# A MetaGraphDef begins with its graph, or with the list of the operators in it.
_OPERATORS = rb"\n%b(\n[\0-\x7f][ -~]*)?\x12%b\n%b\n[\x01-\x7f][A-Z_]" % ((_LENGTH,) * 3)
# A SavedModel's version looks like ONNX's, but a message follows where that has a producer's name.
_SAVED_MODEL = rb"\x08\x01\x12%b[\n\x12]" % _LENGTH
_COMMENTS = rb"(\s|#.*\n)*+"
_GRAPH_TEXT = rb'node\s*:?\s*\{%b((name|input)\s*:\s*"[^"]*"[,;]?%b)*op\s*:' % ((_COMMENTS,) * 2)
_SAVED_TEXT = rb"saved_model_schema_version\s*:|(meta_graphs|meta_info_def|graph_def)\s*:?\s*\{"
_CAFFE = rb"(\w+\s*:.*\n%b|input_shape\s*\{[^}]*\}\s*)*+layers?\s*\{\s*(name|type|bottom|top)\s*:"
_HDF5 = rb"\x89HDF\r\n\x1a\n"
_KERAS = rb'(?s)%b.*keras_version|PK\x03\x04.{26}metadata\.json.{0,200}"keras_version"' % _HDF5
# PyTorch pads each entry of its archives with a field "FB". Before those it pickled this number.
_TORCH_ZIP = rb"PK\x03\x04.{26}[^\0]{1,300}?(FB.\0Z|/data\.pkl|/archive_format)"
_TORCH = rb"(?s)%b|\x80.{1,10}\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19" % _TORCH_ZIP

_FROM_FRAMEWORK = (
    "It holds weights and no operators. Export the model to ONNX from its framework, such as "
    "with torch.onnx.export or optimum-cli export onnx."
)


def _tf2onnx(arguments: str) -> str:
    return f"Convert it with: python -m tf2onnx.convert {arguments} --output model.onnx"


_ENDS = "--inputs NAME:0 --outputs NAME:0"

OTHER_MODELS = [
    Format(
        "graphdef",
        "a TensorFlow frozen graph",
        matches=magic(_GRAPH),
        advice=_tf2onnx(f"--graphdef FILE {_ENDS}"),
    ),
    Format(
        "saved_model",
        "a TensorFlow SavedModel",
        matches=magic(_SAVED_MODEL),
        advice=_tf2onnx("--saved-model FOLDER"),
    ),
    Format(
        "checkpoint",
        "a TensorFlow checkpoint",
        matches=magic(rb"%b|\x12%b%b" % (_OPERATORS, _LENGTH, _GRAPH)),
        advice=_tf2onnx(f"--checkpoint FILE {_ENDS}"),
    ),
    Format(
        "pbtxt",
        "a TensorFlow model as text",
        matches=opening(rb"%b(%b|%b)" % (_COMMENTS, _GRAPH_TEXT, _SAVED_TEXT)),
        advice="Save it with its weights as a binary frozen graph (.pb). "
        + _tf2onnx(f"--graphdef FILE {_ENDS}"),
    ),
    Format(
        "tflite",
        "a TensorFlow Lite (TFLite) model",
        matches=magic(rb"(?s:.){3}\0TFL3"),
        advice=_tf2onnx("--tflite FILE"),
    ),
    Format("keras", "a Keras model", matches=magic(_KERAS), advice=_tf2onnx("--keras FILE")),
    Format(
        "hdf5",
        "an HDF5 file",
        matches=magic(_HDF5),
        advice="If it holds a Keras model's weights, load them and convert the model with tf2onnx. "
        "If it holds edges, read them with h5py and pass them to gs.Graph.from_edges.",
    ),
    Format(
        "torch",
        "a PyTorch file",
        matches=magic(_TORCH),
        advice="Load it with PyTorch. Export a model with torch.onnx.export, or pass an exported "
        "program to gs.from_fx, or an edge_index to gs.from_torch.",
    ),
    Format(
        "safetensors",
        "a safetensors file",
        matches=magic(rb'(?s:.){4}\0{4}\{\s*"'),
        advice=_FROM_FRAMEWORK,
    ),
    Format("gguf", "a GGUF file", matches=magic(rb"GGUF[\0-\x09]\0\0"), advice=_FROM_FRAMEWORK),
    Format(
        "ort",
        "ONNX Runtime's own format (ORT)",
        matches=magic(rb"(?s:.){3}\0ORTM"),
        advice="Read the .onnx file that it was made from.",
    ),
    Format(
        "caffe",
        "a Caffe model",
        matches=opening(_COMMENTS + _CAFFE % _COMMENTS),
        advice="Convert it to ONNX, with its .caffemodel file of weights.",
    ),
]

_HEAD_BYTES = 1 << 16
_USUAL_NAME = re.compile(r"\.(pb|pbtxt|meta|tflite|keras|h5|pt|pt2|pth|bin|safetensors|gguf|ort)$")


def refusal(label: str, title: str, advice: str) -> InputError:
    return InputError(f"{label} looks like {title}, which graphstore does not read\n{advice}")


def refuse_other_model(data: bytes, label: str) -> None:
    head = Head(data)
    for format in OTHER_MODELS:
        if format.matches and format.matches(head):
            raise refusal(label, format.title, format.advice)


def refuse_other_model_files(paths: Iterable[str]) -> None:
    """Before anything is read: such a file may not fit in memory, or lie among others that would
    be refused as bad tables. The name only says which are worth a look.
    """
    for path in map(Path, filter(_USUAL_NAME.search, paths)):
        with suppress(OSError):  # Reading it says what is wrong.
            if path.is_file():
                with path.open("rb") as file:
                    refuse_other_model(file.read(_HEAD_BYTES), label_of(str(path)))
