"""A graph's names: unique labels by id, and the index that leads back."""

import difflib
import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from graphstore.errors import InputError
from graphstore.graph.buffers import is_text, joined, to_arrow, to_numpy
from graphstore.graph.column import Column
from graphstore.graph.labels import check_unicode, compact, spelled
from graphstore.graph.once import once
from graphstore.kernels.arrays import Ids, IndexDType
from graphstore.kernels.gather import take
from graphstore.kernels.label_index import LabelFinder, build_index, look_up
from graphstore.kernels.labels import parse_integers, resemblance
from graphstore.kernels.lookup import TextReader
from graphstore.pickles import stable
from graphstore.system.reporting import quoted

_SHORTLIST = 200
_SUGGESTIONS = 3
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,18}")


@stable
class Names:
    """`labels` is text, or int64 where every name is a plain integer."""

    def __init__(
        self, labels: Column, index: Column | None = None, misleading: bool | None = None
    ) -> None:
        self.labels = labels
        self._stored_index = index
        self._stored_misleading = misleading

    @staticmethod
    def copied_from(labels: pa.ChunkedArray, argument: str) -> "Names":
        """Names from a caller's labels, which must be unique."""
        array = compact(joined(labels.chunks, labels.type))
        if pa.types.is_large_string(array.type) and array.nbytes < 2**31:
            array = array.cast(pa.string())
        check_unicode(array)
        slots, repeat = build_index(array)
        if repeat >= 0:
            raise InputError(
                f"{argument} lists {quoted(str(array[repeat].as_py()))} twice, "
                f"the second time at position {repeat}\nGive every node a name of its own."
            )
        names = Names(Column(array))
        vars(names)["index"] = Column.of(slots)
        return names

    @once
    def is_text(self) -> bool:
        return is_text(self.labels.unchecked().type)

    @once
    def index(self) -> Column:
        if self._stored_index is not None:
            return self._stored_index
        return Column.of(build_index(self.labels.unchecked())[0])

    @once
    def misleading(self) -> bool:
        """Whether the labels are integers that differ from the ids, so an `int` is ambiguous."""
        if self._stored_misleading is not None:
            return self._stored_misleading
        if self.is_text:
            return False
        values = self.labels.numpy()
        return not np.array_equal(values, np.arange(len(values)))

    @once
    def text(self) -> pa.Array:
        return spelled(self.labels.arrow())

    @once
    def _reader(self) -> TextReader:
        return TextReader(self.labels.unchecked())

    @once
    def finder(self) -> LabelFinder:
        return LabelFinder(self.labels.unchecked(), self.index.numpy())

    def of(self, ids: Ids) -> list[str]:
        if self.is_text:
            return self._reader.read(ids)
        return list(map(str, take(self.labels.numpy(), ids).tolist()))

    def find(self, wanted: pa.Array, ids: Ids) -> None:
        """Write each wanted label's id to `ids`; -1 if it names no node."""
        plain = None
        if self.is_text:
            wanted = spelled(wanted)
        elif is_text(wanted.type):
            values, plain = parse_integers(wanted)
            wanted = to_arrow(values)
        look_up(self.labels.unchecked(), self.index.numpy(), wanted, ids)
        if plain is not None:
            ids[~plain] = -1

    def near(self, name: str) -> list[str]:
        """A few names that `name` may have been meant for, the likeliest first."""
        labels = self.labels.unchecked() if self.is_text else self.text
        scores = resemblance(labels, name.encode("utf-8", "replace"))
        best = (
            np.argpartition(-scores, _SHORTLIST)[:_SHORTLIST] if len(scores) > _SHORTLIST else None
        )
        shortlist = self.of(np.arange(len(scores)) if best is None else np.sort(best))
        ranked = sorted(((_likeness(name, known), known) for known in shortlist), reverse=True)
        return [known for likeness, known in ranked[:_SUGGESTIONS] if likeness]

    def __reduce__(self) -> tuple[Any, ...]:
        return Names, (self.labels, self._stored_index, self._stored_misleading)


def _likeness(name: str, known: str) -> float:
    """0 unless the two are close. The same letters count too, in case some are swapped."""
    if known.startswith(tuple(name + mark for mark in "@= :")):
        return 1.9  # The same with a version, which only another letter case beats.
    # difflib is quadratic in a name's length.
    matcher = difflib.SequenceMatcher(None, name[:200].casefold(), known[:200].casefold())
    return matcher.ratio() + matcher.quick_ratio() if matcher.ratio() >= 0.6 else 0


def find_name(names: Names | None, num_nodes: int, name: str) -> int:
    """`find_labels` for one name, with no Arrow array, which would cost more than the search."""
    if names is not None and names.is_text:
        return names.finder.find(name.encode("utf-8", "surrogatepass"))
    if not _PLAIN_INTEGER.fullmatch(name) or not -(2**63) <= (label := int(name)) < 2**63:
        return -1
    if names is None:
        return label if 0 <= label < num_nodes else -1
    return names.finder.find(label.to_bytes(8, sys.byteorder, signed=True))


def find_labels(
    names: Names | None, num_nodes: int, wanted: pa.ChunkedArray, dtype: IndexDType
) -> Ids:
    """Each label's id, or -1. A graph with no names answers to its ids."""
    ids = np.empty(len(wanted), dtype)
    start = 0
    for chunk in wanted.chunks:
        found = ids[start : start + len(chunk)]
        start += len(chunk)
        if names is not None:
            names.find(chunk, found)
        else:
            values, plain = (
                parse_integers(chunk) if is_text(chunk.type) else (to_numpy(chunk), True)
            )
            found[:] = np.where(plain & (values >= 0) & (values < num_nodes), values, -1)
    return ids
