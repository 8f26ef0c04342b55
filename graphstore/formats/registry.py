"""The list of formats, and the choice among them. `base/format.py` says what each declares."""

from importlib import import_module
from pathlib import Path

from graphstore.errors import InputError
from graphstore.formats.base.format import Format, Head, magic, opening
from graphstore.formats.base.other_models import OTHER_MODELS, refusal
from graphstore.formats.base.source import STANDARD_STREAM, PathLike, Source, split_name
from graphstore.system.reporting import quoted

# Each declares its own `FORMATS`. Their tests of content are tried in this order.
_MODULES = [
    "dependencies",
    "csv",
    "xlsx",
    "parquet",
    "ipc",
    "onnx",
    "matrix_market",
    "gexf",
    "graphml",
    "gml",
    "pajek",
    "dot",
    "json",
    "dgl",
]
_DECLARED: list[Format] = [
    format for name in _MODULES for format in import_module(f"graphstore.formats.{name}").FORMATS
]
FORMATS = [format for format in _DECLARED if format.read]
# These are tried first, since each may pass for a format that is read, such as JSON.
_UNREAD = OTHER_MODELS + [format for format in _DECLARED if not format.read]

_TGF = rb"([0-9]+( [^0-9\s].*)?\r?\n)++#\r?\n[0-9]+ [0-9]+\s"
_DIAGRAM = rb"\s*(```mermaid|@startuml|(flowchart|graph) (TD|TB|BT|LR|RL);?\r?\n)"
_ARCHIVE = rb"PK\x03\x04|\xfd7zXZ|(?s:.){257}ustar\0"
_NOTES = rb"(?:\s|#[^\n]*+|---\s)*+"
_YAML_BLOCK = rb"(?>(- )?[^\s,]+:( [^\n]*+)?\s*\n)*?(- )?[^\s,]+:(?>\s*\n)( *- | +[^\s,]+:)"
_YAML = _NOTES + rb"(- [\w-]+: |- \[|[^\s,]+: \[|%b)" % _YAML_BLOCK
_TOML_VALUE = rb'["\[{]|[\d.]+\s*\n\s*(\[|[\w-]+ = )'
_TOML = _NOTES + rb'(\[\[?[\w.-]+\]\]?\s*\n\s*[\w"-]+ = |[\w-]+ = (%b))' % _TOML_VALUE
_LITERAL = rb"\{\s*('[^'\n]*'|\d+)\s*:|[\[{]\s*(\(|[\[{]\s*')[^\n]*,"
_PYTHON = rb"\s*(\w+ ?= ?|\w+\((<class '\w+'>, )?)?(%b)" % _LITERAL
_NEO4J = rb'"?_id"?,"?_labels"?,.*_start"?,"?_end'
_AS_JSON = (
    'Save it as JSON, such as {"app": ["lib"]} or [["app", "lib"]]. '
    "If it is an edge table, pass format='csv' (--format csv)."
)
_APART = (
    "Put the rows with a _start in one file and the others in another, and read the first with "
    "--format csv --source _start --target _end."
)

# These are recognised only so as not to be misread as tables.
_REFUSED = [
    Format("vcg", "VCG", ".vcg", opening(rb"\s*graph:\s*\{")),
    Format("dimacs", "DIMACS", "", opening(rb"(c\b.*\n)*+p [a-z]+ +[0-9]+ +[0-9]+\s")),
    Format("gdf", "GDF", "", opening(rb"nodedef>")),
    Format("tgf", "Trivial Graph Format", ".tgf", opening(_TGF)),
    Format("dl", "UCINET's DL", "", opening(rb"(?i)dl\s+n[rc]?\s*=\s*[0-9]")),
    Format("lgl", "LGL", ".lgl"),
    Format("leda", "LEDA", "", opening(rb"(#.*\n)*+LEDA\.GRAPH\s")),
    Format("graph6", "graph6", ".g6 .s6 .d6", opening(rb">>((di)?graph|sparse)6<<")),
    Format("python", "Python's notation", "", opening(_PYTHON), advice=_AS_JSON),
    Format("yaml", "YAML", "", opening(_YAML), advice=_AS_JSON),
    Format("toml", "TOML", "", opening(_TOML), advice=_AS_JSON),
    Format("neo4j", "Neo4j's export of nodes and edges", "", opening(_NEO4J), advice=_APART),
    Format("diagram", "a Mermaid or PlantUML diagram", "", opening(_DIAGRAM)),
    Format("tree", "a tree drawn in text", "", opening("(.*\n){1,9} *(├|└)─".encode())),
    Format("numpy", "a NumPy array", "", magic(rb"\x93NUMPY")),
    Format("pickle", "a pickle", "", magic(rb"\x80[\x02-\x05]")),
    Format("sqlite", "an SQLite database", "", magic(rb"SQLite format 3\0")),
    Format("pointer", "a Git LFS pointer", "", opening(rb"version \S+\noid sha256:")),
    Format("spreadsheet", "a workbook", ".xls .ods"),
    Format("archive", "an archive", ".zip .tar .tgz .xz", magic(_ARCHIVE)),
]


def _known() -> list[Format]:
    return _UNREAD + FORMATS + _REFUSED


def _choices() -> str:
    return ", ".join(format.name for format in FORMATS)


def format_named(name: object) -> Format:
    for format in FORMATS:
        if isinstance(name, str) and name.lower() == format.name:
            return format
    raise InputError(f"unknown format {quoted(name)}\nThe formats are {_choices()}.")


def _by_file_name(path: PathLike) -> Format | None:
    stem, extension, _ = split_name(path)
    name = stem.lower() + extension
    return next((f for f in _known() if name in f.file_names.lower().split()), None)


def format_by_path(path: PathLike) -> Format | None:
    """The format that has this whole file name, else the extension's."""
    extension = split_name(path)[1]
    having = (format for format in _known() if extension in format.extensions.split())
    return _by_file_name(path) or next(having, None)


def format_to_read(source: Source) -> Format:
    """The whole file name's format, else the content's, else the extension's, else a text table.

    The name comes first because such a file is often also JSON, or passes for a table.
    """
    path, head = source.path, Head(source.data)
    shown = (format for format in _known() if format.matches and format.matches(head))
    by_path = format_by_path(path)
    if by_path and split_name(path)[1] in by_path.shared_extensions.split():
        by_path = None
    format = _by_file_name(path) or next(shown, None) or by_path or format_named("csv")
    if not format.read:
        advice = format.advice or (
            f"Convert it to one of {_choices()}. "
            "If it is an edge table, pass format='csv' (--format csv)."
        )
        error = refusal(source.label, format.title, advice)
        raise error if format in OTHER_MODELS else error._suggesting("format")
    return format


def format_to_write(path: str, name: object = None, default: Format | None = None) -> Format:
    """The format named, else the path's, else the default. That is CSV for streams."""
    extension = split_name(path)[1]
    if path == STANDARD_STREAM or (path.startswith(("/dev/", "/proc/")) and not extension):
        default = default or format_named("csv")
    format = (format_by_path(path) if name is None else format_named(name)) or default
    if format and format.is_writable:
        return format
    cause = f"graphstore does not write {format.title}" if format else "its name shows no format"
    endings = [ending for f in FORMATS if f.is_writable for ending in f.extensions.split()[:1]]
    raise InputError(
        f"cannot write {quoted(path)}: {cause}\n"
        f"End the name with one of {', '.join(endings)}, or pass format= (--format)."
    )


def graph_name(path: PathLike) -> str:
    """A file's name without its format and compression suffixes.

    >>> graph_name("exports/deps.v2.csv.gz")
    'deps.v2'
    """
    stem, extension, _ = split_name(path)
    if format_by_path(path) or any(extension in f.shared_extensions.split() for f in FORMATS):
        return stem
    return stem + Path(path).name[len(stem) :][: len(extension)]
