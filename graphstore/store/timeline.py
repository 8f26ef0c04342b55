"""What changed from each version of a graph to the next."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby

from graphstore.errors import InputError
from graphstore.query.diffs import Diff, compare
from graphstore.query.many import Choice, empty_graph, met_in, say_once
from graphstore.query.pairs import Side
from graphstore.store.catalog import Catalog, queries
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.load import load_each
from graphstore.store.times import Period
from graphstore.store.version import Version
from graphstore.system.reporting import Remark, holding_remarks, progress


def changes(
    catalog: Catalog, name: str, choice: Choice, period: Period
) -> Iterator[tuple[Version, Diff]]:
    """Not a generator itself, so that a mistake is raised at the call."""
    can_lack = choice.check_syntax()
    with catalog.reading() as tx:
        rows = queries.history(tx, name)[::-1]
    wanted = {at for at, row in enumerate(rows) if row.version.created in period}
    with_predecessors = [row for at, row in enumerate(rows) if at in wanted or at + 1 in wanted]
    shown = {rows[at].version.uid for at in wanted}
    if can_lack:
        _check_mentions(catalog, rows, shown, choice)
    return _differences(catalog, _distinct(with_predecessors), shown, choice)


def _distinct(rows: Sequence[VersionRow]) -> list[VersionRow]:
    """The first of each run of identical graphs."""
    return [next(run) for _, run in groupby(rows, lambda row: row.identity)]


def _check_mentions(
    catalog: Catalog, rows: Sequence[VersionRow], shown: Collection[str], choice: Choice
) -> None:
    """Raise for a name or an attribute that no version has. The newest mostly settles that."""
    lacking, older = None, _distinct(rows[:-1])
    with progress("checking the filters", len(older) + 1) as advance:
        for row, graph in chain(load_each(catalog, rows[-1:]), load_each(catalog, older)):
            try:
                absences = choice.absences(graph)
            except InputError as error:
                if row.version.uid in shown:
                    raise met_in(row.version.ref, error) from None
                return  # A type that does not fit, in a version that was not asked about.
            lacking = {k: e for k, e in (lacking or absences).items() if k in absences}
            if not lacking:
                return
            advance(1)
    if lacking:
        raise next(iter(lacking.values()))()


def _differences(
    catalog: Catalog, rows: Sequence[VersionRow], shown: Collection[str], choice: Choice
) -> Iterator[tuple[Version, Diff]]:
    before = Side.of(empty_graph())
    said: set[Remark] = set()
    with progress("comparing versions", len(rows)) as advance:
        for row, graph in load_each(catalog, rows):
            try:
                with holding_remarks() as remarks:
                    after = Side.of(choice.apply(graph), graph)
            except InputError as error:
                raise met_in(row.version.ref, error) from None
            say_once(remarks, said)
            advance(1)
            found = compare(before, after) if row.version.uid in shown else None
            if found:
                yield row.version, found
            # The diff would keep a third graph alive while the next is loaded.
            before, found = after, None
