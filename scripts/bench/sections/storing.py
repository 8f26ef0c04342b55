"""Storing and opening

The edges are random, among a million names such as `pkg123456`. An import ends when the store is on
disk and closed. DuckDB is told the columns, may reorder the rows, and stores a table of numbered
names and one of edges, with no index. Ladybug is also given the list of names. To open, both stores
are read-only and freshly moved, so that nothing is remembered of them; Ladybug's buffer pool is its
default or 64 MB.
The diff's newer version has its lines shuffled and one edge in a hundred replaced.
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import ladybug
import numpy as np
import pyarrow as pa
import pyarrow.csv
from answers import require
from contest import Entrant, compete
from named import GRAPH, Moving, names_of, one_hop
from results import OURS, Result, Settings
from shapes import uniform

import graphstore as gs

IMPORT = "CSV of text names to a durable store"
OPEN = "Open, load, one hop by name"
DIFF = "Diff of two versions"


class Files:
    """An edge list as CSV, and the folders that it is imported to."""

    def __init__(self, settings: Settings) -> None:
        self.folder = settings.scratch
        self.num_nodes, self.src, self.dst = uniform(settings.nodes, np.random.default_rng(0))
        self.names = names_of(self.num_nodes)
        self.probe = self.names[self.src[0]].as_py()
        self.edges = self.write("edges.csv", source=self.src, target=self.dst)
        self.nodes = self.write("nodes.csv", name=np.arange(self.num_nodes))

    def write(self, file: str, **columns: np.ndarray) -> Path:
        table = pa.table({column: self.names.take(ids) for column, ids in columns.items()})
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(table, self.folder / file, options)
        return self.folder / file

    def emptied(self, library: str) -> Path:
        shutil.rmtree(folder := self.folder / library, ignore_errors=True)
        folder.mkdir()
        return folder


def _our_import(folder: Path, files: Files) -> Path:
    with gs.Store(folder) as store:
        gs.import_files(store, GRAPH, files.edges)
    return folder


def _our_contents(files: Files, folder: Path) -> list[str]:
    with gs.Store(folder) as store:
        return [str(store.load(GRAPH).num_edges), *sorted(one_hop(folder, files.probe)[0])]


def _ladybug_import(folder: Path, files: Files) -> Path:
    with ladybug.Database(folder / GRAPH) as database, ladybug.Connection(database) as connection:
        connection.execute("CREATE NODE TABLE Node(name STRING PRIMARY KEY)")
        connection.execute("CREATE REL TABLE Edge(FROM Node TO Node)")
        connection.execute(f"COPY Node FROM '{files.nodes}' (header=true)")
        connection.execute(f"COPY Edge FROM '{files.edges}' (header=true)")
    return folder


def _ladybug_hop(folder: Path, name: str, pool: int = 0) -> tuple[list[str], ladybug.Connection]:
    """The connection is returned so that closing it is not timed."""
    database = ladybug.Database(folder / GRAPH, read_only=True, buffer_pool_size=pool)
    connection = ladybug.Connection(database)
    rows = connection.execute(f"MATCH (:Node {{name: '{name}'}})-[:Edge]->(b) RETURN b.name")
    return [target for (target,) in rows.get_all()], connection


def _ladybug_contents(files: Files, folder: Path) -> list[str]:
    targets, connection = _ladybug_hop(folder, files.probe)
    (count,) = connection.execute("MATCH ()-[e:Edge]->() RETURN count(e)").get_next()
    return [str(count), *sorted(targets)]


def _duckdb_import(folder: Path, files: Files) -> Path:
    with duckdb.connect(folder / GRAPH) as connection:
        connection.execute(f"""
            SET preserve_insertion_order = false;
            CREATE TEMP TABLE pairs AS FROM read_csv(
                '{files.edges}', header = true, auto_detect = false,
                columns = {{source: 'VARCHAR', target: 'VARCHAR'}}
            );
            CREATE TABLE nodes AS SELECT (row_number() OVER () - 1)::INTEGER AS id, name
            FROM (SELECT source AS name FROM pairs UNION SELECT target FROM pairs);
            CREATE TABLE edges AS SELECT a.id AS src, b.id AS dst
            FROM pairs JOIN nodes a ON source = a.name JOIN nodes b ON target = b.name;
        """)
    return folder


def _duckdb_contents(files: Files, folder: Path) -> list[str]:
    hop = "SELECT name FROM edges JOIN nodes ON dst = id WHERE src = "
    hop += "(SELECT id FROM nodes WHERE name = ?)"
    with duckdb.connect(folder / GRAPH, read_only=True) as connection:
        (count,) = connection.execute("SELECT count(*) FROM edges").fetchone()
        targets = [target for (target,) in connection.execute(hop, [files.probe]).fetchall()]
    return [str(count), *sorted(targets)]


IMPORTS = [
    Entrant(OURS, lambda files: files.emptied(OURS), _our_import, _our_contents),
    Entrant("Ladybug", lambda files: files.emptied("Ladybug"), _ladybug_import, _ladybug_contents),
    Entrant("DuckDB", lambda files: files.emptied("DuckDB"), _duckdb_import, _duckdb_contents),
]


def _openings(files: Files) -> Iterator[list[Entrant]]:
    def answer(_: str, found: tuple[list[str], object]) -> list[str]:
        return sorted(found[0])

    ours, theirs = Moving(files.folder / OURS), Moving(files.folder / "Ladybug")
    for name, pool in [("Ladybug", 0), ("Ladybug, 64 MB", 64 << 20)]:
        hop = partial(_ladybug_hop, pool=pool)
        yield [Entrant(OURS, ours, one_hop, answer), Entrant(name, theirs, hop, answer)]


def _diff(files: Files, store: gs.Store) -> Entrant:
    rng = np.random.default_rng(1)
    order, replaced = rng.permutation(len(files.src)), len(files.src) // 100
    src, dst = files.src[order], files.dst[order]
    dst[:replaced] = rng.integers(files.num_nodes, size=replaced)
    old = gs.import_files(store, GRAPH, files.edges)
    new = gs.import_files(store, GRAPH, files.write("newer.csv", source=src, target=dst))

    # A new edge may happen to equal one that went.
    gone, come = (src[:replaced].astype(int) << 32 | d[:replaced] for d in (files.dst[order], dst))
    expected = (Counter(gone.tolist()) - Counter(come.tolist())).total()

    def check(_: Files, counts: dict[str, int]) -> None:
        require(counts["added_edges"] == counts["removed_edges"] == expected, "the diff is right")

    def run(*_: object) -> dict[str, int]:
        return gs.diff(store.load(old), store.load(new)).counts

    return Entrant(OURS, lambda _: None, run, check)


def measure(settings: Settings) -> Iterator[Result]:
    if not any(map(settings.wants, [IMPORT, OPEN, DIFF])):
        return
    files = Files(settings)
    graph = f"{len(files.src) / 1e6:g}M edges, {files.edges.stat().st_size / 1e6:.3g} MB as CSV"
    # Opening needs Ladybug's store, and the diff only our time.
    needed = 3 if settings.wants(IMPORT) else 2 if settings.wants(OPEN) else 1
    imports = compete(IMPORTS[:needed], files, settings)
    if settings.wants(IMPORT):
        yield Result(IMPORT, graph, imports, 4)
    if settings.wants(OPEN):
        for entrants in _openings(files):
            yield Result(OPEN, graph, compete(entrants, files.probe, settings), 15)
    if settings.wants(DIFF):
        with gs.Store(files.emptied("versions")) as store:
            costs = compete([_diff(files, store)], files, settings, patience=3)
        yield Result(DIFF, graph, costs | {"importing one": imports[OURS]})
