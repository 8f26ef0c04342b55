"""Arrow IPC edge tables. Files (Feather) and streams are read; files are written."""

import pyarrow as pa

from graphstore.formats.columnar import read_sheet
from graphstore.formats.exporting import Export, spelled_batches, spelled_schema
from graphstore.formats.files import Source
from graphstore.formats.limits import check_memory
from graphstore.formats.sheet import Request, Sheet


def read(source: Source, request: Request) -> Sheet:
    def parse(content: pa.Buffer) -> pa.Table:
        is_file = source.data.startswith(b"ARROW1")
        table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all()
        # Columns of nulls or of runs take no room, however many rows they declare.
        check_memory(4 * table.num_rows * table.num_columns, source.label)
        return table

    return read_sheet(source, request, "Arrow IPC", parse)


def write(export: Export, sink: pa.NativeFile) -> None:
    table = export.table()
    with pa.ipc.new_file(sink, spelled_schema(table, export.keys)) as writer:
        for batch in spelled_batches(table, export.keys):
            writer.write_batch(batch)
