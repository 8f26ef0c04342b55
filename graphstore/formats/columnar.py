"""What Parquet and Arrow IPC share: tables whose columns have names and types already."""

import json
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.columns import endpoint_columns, node_column
from graphstore.formats.files import Source
from graphstore.formats.sheet import METADATA_KEY, Request, Sheet
from graphstore.reporting import note, progress, quoted


def read_sheet(
    source: Source, request: Request, title: str, parse: Callable[[pa.Buffer], pa.Table]
) -> Sheet:
    label = source.label
    if not source.data:
        raise InputError(f"{label} is empty\nExport or copy the file again.")
    try:
        with progress(f"Parsing {label}"):
            table = parse(pa.py_buffer(source.data))
            table.validate(full=True)
        names, columns = table.column_names, table.columns
        metadata = _metadata(table.schema)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"{label} is not a whole {title} file: {quoted(str(error))}\n"
            "Copy it again, or name its true format with format= (--format)."
        ) from None
    if request.header is not None or request.separator or request.encoding:
        note(f"{label} is {title}, to which header, separator and encoding do not apply")
    keys: tuple[int, ...]
    if request.linked is not None and columns:
        keys = (node_column(names, columns, request.linked),)
    else:
        keys = endpoint_columns(names, len(names), request, label)
    return Sheet(
        label, title, columns, names, keys, lambda i: f"{label}, row {i + 1}", None, metadata
    )


def _metadata(schema: pa.Schema) -> dict[str, Any] | None:
    metadata = json.loads((schema.metadata or {}).get(METADATA_KEY, b"null"))
    return metadata if isinstance(metadata, dict) else None
