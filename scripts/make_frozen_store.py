#!/usr/bin/env python3
"""Write a small store, and a pack of it, for every later release to open.

scripts/make_frozen_store.py tests/frozen/0.1

Run it for each release that changes what is written, with a new folder. Never replace the folder
of a release that is out.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists already")
    store = gs.Store(folder / "store")
    fill(store)
    store.pack(folder / "pack.zip")


if __name__ == "__main__":
    main()
