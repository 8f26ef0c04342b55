#!/usr/bin/env python3
"""Write a small store, with a pack and a remote of it, for every later release to open.

scripts/make_frozen_store.py tests/frozen/0.2

Run it for each release that changes what is written, with a new folder. Never replace the folder
of a release that is out.
"""

import argparse
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import graphstore as gs

MODEL = Path(__file__).parents[1] / "examples" / "refiner.onnx"
# Four rows of this width are too large to be read, so their file is mapped.
EMBEDDING_WIDTH = 4200


def dependencies() -> gs.Graph:
    embedding = np.arange(4 * EMBEDDING_WIDTH, dtype=np.float32) % 11
    return gs.Graph.from_names(
        ["app", "app", "lib", "größe"],
        ["lib", "libc", "libc", "app"],
        nodes=["app", "lib", "libc", "größe"],
        node_attrs={
            "section": pa.array(["web", "libs", "libs", None]).dictionary_encode(),
            "position": pa.array([[0, 1], [2, 3], [4, 5], [6, 7]], pa.list_(pa.float32(), 2)),
            "embedding": pa.FixedSizeListArray.from_arrays(embedding, EMBEDDING_WIDTH),
        },
        edge_attrs={"weight": [0.5, 1.5, None, 3.0], "optional": [False, True, False, False]},
        metadata={"source": "example", "levels": [1, 2]},
    )


def night(day: int) -> gs.Graph:
    """Each day the first package goes, which shifts every id. There is each kind of vector."""
    numbers = range(day, day + 300)
    names = [f"package-{n}" for n in numbers]
    is_odd = pa.array([n % 2 for n in numbers], pa.int8())
    members = [pa.array(numbers), pa.array(names)]
    return gs.Graph.from_names(
        names[:-7],
        names[7:],
        nodes=names,
        node_attrs={
            "version": [None if n % 50 == 0 else f"{n}.{day * (n % 40 == 1)}" for n in numbers],
            "section": pa.array([f"s{n % 3}" for n in numbers]).dictionary_encode(),
            "files": [[{"size": n, "text": n % 5 == 0}] * (n % 3) for n in numbers],
            "hundred": pc.run_end_encode(pa.array([n // 100 for n in numbers])),
            "either": pa.UnionArray.from_sparse(is_odd, members),
        },
        edge_attrs={"weight": [n / 4 for n in numbers[7:]]},
        metadata={"week": day // 3},
    )


def add_history(store: gs.Store) -> None:
    """A renamed chain with a collected version in it, a tagged one, and a compacted model."""
    for day in range(1, 7):
        store.save("daily", night(day), f"day {day}", created=datetime(2026, 3, day, tzinfo=UTC))
    store.tag("daily@4", "stable")
    store.rename("daily", "nightly")
    store.save("retired", gs.read(MODEL))
    store.save("retired", night(1))
    store.compact()
    store.delete("nightly@2")
    store.gc(timedelta(0))


def ring(size: int) -> gs.Graph:
    """Enough of these, saved at once, go in a stack."""
    nodes = np.arange(size)
    return gs.Graph.from_edges(
        nodes,
        (nodes + 1) % size,
        names=[f"atom-{node}" for node in nodes],
        node_attrs={"position": np.arange(2 * size, dtype=np.float32).reshape(size, 2)},
        edge_attrs={"order": [*range(size - 1), None]},
        metadata={"size": size},
    )


def fill(store: gs.Store) -> None:
    store.save_many(
        {
            "plain": gs.Graph.from_edges([2, 0, 0, 1, 1], [0, 1, 1, 1, 2], 4),
            "labels": gs.Graph.from_names([30, 10], [-20, 30]).astype("int64"),
        }
    )
    store.tag(store.save("deps", dependencies(), "first", {"day": 1}), "release")
    store.delete(store.save("deps", gs.Graph.from_names(["app"], ["oops"]), "a mistake"))
    store.save("deps", store.load("deps@1").reverse(), "reversed", {"day": 3})
    store.save("refiner", gs.read(MODEL))
    store.save_many({f"ring/{size}": ring(size) for size in range(2, 10)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists already")
    store = gs.Store(folder / "store")
    add_history(store)
    store.push(folder / "remote")
    fill(store)
    store.push(folder / "remote")
    store.pack(folder / "pack.zip")
    shutil.rmtree(store.path / "reserve")
    # Git keeps no empty folder.
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()


if __name__ == "__main__":
    main()
