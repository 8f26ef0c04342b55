#!/usr/bin/env python3
"""Train a small GraphSAGE model while DataLoader workers sample from one stored graph.

The graph is made up: a node's features say little about its class, and its neighbours' say more.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch.utils.data import DataLoader

import graphstore as gs

CLASSES = 4
FEATURES = 16
FANOUTS = [10, 5]
BATCH_SIZE = 256

Batch = dict[str, torch.Tensor]


def made_up_graph(num_nodes: int) -> gs.Graph:
    """Ten edges to a node, most of them within its class."""
    rng = np.random.default_rng(0)
    label = np.arange(num_nodes) % CLASSES
    src, dst = rng.integers(num_nodes, size=(2, 10 * num_nodes))
    classmate = (src - label[src] + label[dst]) % num_nodes
    src = np.where(rng.random(len(src)) < 0.8, classmate, src)
    x = rng.standard_normal((num_nodes, FEATURES), np.float32)
    x[np.arange(num_nodes), label] += 1
    return gs.Graph.from_edges(src, dst, num_nodes, node_attrs={"x": x, "label": label})


class Batcher:
    """Turns seeds into tensors, in a worker. It pickles small, as a loaded graph is a reference."""

    def __init__(self, g: gs.Graph) -> None:
        self.g = g

    def __call__(self, seeds: list[int]) -> Batch:
        # Torch seeds each worker differently, so `torch.manual_seed` makes a whole run repeatable.
        seed = int(torch.randint(2**62, ()))
        sample = gs.sample_neighbors(self.g, np.array(seeds), FANOUTS, seed=seed)
        return {
            "x": torch.from_numpy(sample.node_features("x")),
            "edge_index": torch.from_numpy(sample.edge_index()),
            "label": torch.from_numpy(sample.node_features("label")[: len(seeds)]),
        }


class Sage(torch.nn.Module):
    """Each layer sees a node beside the mean of the neighbours that point at it."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(2 * a, b) for a, b in pairwise(widths))

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        src, dst = edge_index
        degree = torch.bincount(dst, minlength=len(x)).clamp(min=1)[:, None]
        for depth, layer in enumerate(self.layers):
            x = x.relu() if depth else x
            mean = torch.zeros_like(x).index_add(0, dst, x.index_select(0, src)) / degree
            x = layer(torch.cat([x, mean], dim=1))
        return x


def train(g: gs.Graph, epochs: int, workers: int, start: str) -> Iterator[tuple[float, float]]:
    """Each epoch's mean loss and accuracy."""
    torch.manual_seed(0)
    loader = DataLoader(
        range(g.num_nodes),
        BATCH_SIZE,
        shuffle=True,
        collate_fn=Batcher(g),
        num_workers=workers,
        multiprocessing_context=start if workers else None,
        persistent_workers=workers > 0,
    )
    model = Sage(FEATURES, 32, CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(epochs):
        total_loss = correct = 0.0
        for batch in loader:
            label = batch["label"]
            scores = model(batch["x"], batch["edge_index"])[: len(label)]  # The seeds come first.
            loss = torch.nn.functional.cross_entropy(scores, label)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total_loss += loss.item() * len(label)
            correct += (scores.argmax(dim=1) == label).sum().item()
        yield total_loss / g.num_nodes, correct / g.num_nodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=20_000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--start", choices=["fork", "spawn", "forkserver"], default="spawn")
    args = parser.parse_args()
    torch.set_num_threads(1)  # The workers need the other cores more than so small a model does.
    with tempfile.TemporaryDirectory() as folder, gs.Store(folder) as store:
        store.save("classes", made_up_graph(args.nodes))
        results = train(store.load("classes"), args.epochs, args.workers, args.start)
        for epoch, (loss, accuracy) in enumerate(results, 1):
            print(f"epoch {epoch}: loss {loss:.4f}, training accuracy {accuracy:.1%}")


if __name__ == "__main__":
    main()
