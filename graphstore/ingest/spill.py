"""The task that reads one part into scratch files. It runs in a thread, or on any worker."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.base.builder import (
    LONE_NAMES_SHOWN,
    as_edges,
    count_values,
    endpoints,
    lone_names,
    only_rows,
)
from graphstore.formats.base.evidence import weighed_if_typed
from graphstore.formats.base.format import Format
from graphstore.formats.base.lists import flattened_pieces
from graphstore.formats.base.partitions import Partition
from graphstore.formats.base.pieces import Pieces
from graphstore.formats.base.sheet import Sheet
from graphstore.formats.options import ReadOptions
from graphstore.formats.read import choose_format
from graphstore.graph.buffers import joined, to_numpy
from graphstore.graph.decode import decoded
from graphstore.graph.ids import Pairs
from graphstore.ingest.label_stats import LabelStats
from graphstore.ingest.scratch import ScratchFile, TableWriter, store_of
from graphstore.ingest.tasks import SHARE_IT, check_store_visible
from graphstore.system.refusals import writing_to
from graphstore.system.reporting import Remark, holding_remarks, quoted

_LONG_NAME = 128
# The keys of so many pieces share a file, which is the least that one task looks up.
_PIECES_PER_RUN = 4


@dataclass(frozen=True)
class Part:
    """One file, and how it is to be read."""

    pieces: Pieces
    file_size: int
    format: Format | None
    options: ReadOptions
    partition: Partition

    def sheets(self) -> Iterator[Sheet]:
        head = self.pieces.head()
        format, options = choose_format(head, self.format, self.options)
        if not format.stream:
            raise InputError(
                f"{head.label} is {format.title}, and only edge tables are read piece by piece\n"
                "Import it without memory= and executor= (--memory, --scheduler), or export its "
                "edges as CSV or Parquet."
            )
        format.check_options(options, head.label)
        sheets = self.partition.apply(partial(format.stream, self.pieces), options)
        return weighed_if_typed(flattened_pieces(sheets, self.pieces.size), options)

    def needs_scratch(self) -> bool:
        """Whether it must be unpacked before any of it can be read."""
        format, _ = choose_format(head := self.pieces.head(), self.format, self.options)
        is_packed = self.pieces.codec() is not None or head.data.startswith(b"PK")
        return format.is_columnar and is_packed

    def following(self, first: Sheet) -> "Part":
        """A part with no header continues the table of the first."""
        return replace(self, options=replace(self.options, first_part=first))


@dataclass
class Keys:
    """For each of some pieces with rows: sources, targets, and maybe which are edges."""

    file: ScratchFile
    rows: int = 0

    def write(self, writer: TableWriter, labels: Pairs, is_edge: pa.Array | None) -> None:
        columns = [*map(_for_scratch, labels), *([] if is_edge is None else [is_edge])]
        writer.write(pa.table(columns, ["source", "target", "is_edge"][: len(columns)]))
        self.rows += len(labels.sources)

    def pairs(self) -> Iterator[tuple[Pairs, pa.Array | None]]:
        """The labels of each piece, and which of its rows are edges unless all are."""
        for batch in self.file.batches():
            sources, targets, *is_edge = map(decoded, batch.columns)
            yield Pairs(sources, targets), next(iter(is_edge), None)


@dataclass
class Spill:
    """What a part gave. It is tiny beside the part."""

    sheet: Sheet  # with no rows
    others: ScratchFile  # the other columns of the edges, named by their positions
    keys: list[Keys] = field(default_factory=list)
    rows: int = 0
    edges: int = 0
    lone_names: list[str] = field(default_factory=list)
    values: Counter[int] = field(default_factory=Counter)  # by position: the cells with a value
    lost: Counter[int] = field(default_factory=Counter)  # those of them on rows with no target
    remarks: list[Remark] = field(default_factory=list)

    def pairs(self) -> Iterator[tuple[Pairs, pa.Array | None]]:
        return (piece for run in self.keys for piece in run.pairs())


def without_rows(sheet: Sheet) -> Sheet:
    """The sheet without its rows, and without anything that would not pickle."""
    return replace(sheet, columns=[pa.chunked_array([], c.type) for c in sheet.columns], place=str)


def spill_part(
    part: Part, on_piece: Callable[[LabelStats], None] | None = None
) -> tuple[Spill, LabelStats]:
    """It may be run again, or twice at once: each run writes files of its own.

    `on_piece` is given the statistics so far after each piece.
    """
    _check_visible(part)
    scratch, stats = part.pieces.scratch, LabelStats()
    with writing_to(store_of(scratch)), holding_remarks() as remarks:
        first = next(sheets := part.sheets())  # Every format gives a sheet, or an error.
        spill = Spill(without_rows(first), ScratchFile(scratch))
        with closing(TableWriter(spill.others)) as others, ExitStack() as run:
            for piece, sheet in enumerate(filter(len, chain([first], sheets))):
                if piece % _PIECES_PER_RUN == 0:
                    run.close()
                    spill.keys.append(keys := Keys(ScratchFile(scratch)))
                    writer = run.enter_context(closing(TableWriter(keys.file)))
                labels, is_edge = _keys_of(sheet, part.options, spill)
                stats.add(labels)
                keys.write(writer, labels, is_edge)
                if (table := _others_of(sheet, is_edge, spill)).num_columns:
                    others.write(table)
                if on_piece:
                    on_piece(stats)
    return replace(spill, remarks=remarks), stats


def _check_visible(part: Part) -> None:
    check_store_visible(part.pieces.scratch)
    if not (path := part.pieces.path).is_file():
        raise InputError(f"a worker cannot see {quoted(str(path))}\n{SHARE_IT}")
    if path.stat().st_size != part.file_size:
        raise InputError(
            f"{quoted(str(path))} has changed since the import began, or a worker has another file "
            "at that path\nImport it once it is complete, from a file system that all share."
        )


def _keys_of(sheet: Sheet, options: ReadOptions, spill: Spill) -> tuple[Pairs, pa.Array | None]:
    src, dst = endpoints([sheet], options)
    is_edge = dst.is_valid().combine_chunks() if dst.null_count else None
    if is_edge is not None and len(spill.lone_names) < LONE_NAMES_SHOWN:
        spill.lone_names += lone_names(src, dst)
    spill.rows += len(sheet)
    spill.edges += count_values(dst)
    return Pairs(*map(_as_array, as_edges(src, dst, options))).compacted(), is_edge


def _for_scratch(labels: pa.Array) -> pa.Array:
    """Long names that repeat take little room in the input, and should take no more here."""
    if labels.nbytes > _LONG_NAME * len(labels):
        coded = labels.dictionary_encode()
        if 2 * len(coded.dictionary) < len(labels):
            return coded
    return labels


def _others_of(sheet: Sheet, is_edge: pa.Array | None, spill: Spill) -> pa.Table:
    others = {}
    for position, column in enumerate(sheet.columns):
        if position not in sheet.keys:
            kept = column if is_edge is None else only_rows(column, to_numpy(is_edge))
            spill.values[position] += count_values(column)
            spill.lost[position] += count_values(column) - count_values(kept)
            others[str(position)] = kept
    return pa.Table.from_arrays(list(others.values()), list(others))


def _as_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else joined(column.chunks, column.type)
