#!/usr/bin/env python3
"""Train GraphSAGE with PyG's NodeLoader, whose workers all sample from one stored graph.

The graph has planted communities: a node's features say little about its own, and its neighbours'
say more. So the same model is trained twice, with the edges and without.
"""

import argparse
import tempfile

import numpy as np
import torch
from torch_geometric.loader import NodeLoader
from torch_geometric.nn import GraphSAGE

import graphstore as gs

COMMUNITIES = 4
FEATURES = 16
FANOUTS = [10, 5]
BATCH_SIZE = 256


def planted_communities(num_nodes: int) -> gs.Graph:
    """Ten edges to a node, most of them from within its community."""
    rng = np.random.default_rng(0)
    y = np.arange(num_nodes) % COMMUNITIES
    src, dst = rng.integers(num_nodes, size=(2, 10 * num_nodes))
    fellow = (src - y[src] + y[dst]) % num_nodes
    src = np.where(rng.random(len(src)) < 0.8, fellow, src)
    x = rng.standard_normal((num_nodes, FEATURES), np.float32)
    x[np.arange(num_nodes), y] += 1
    return gs.Graph.from_edges(src, dst, num_nodes, node_attrs={"x": x, "y": y})


def loader(g: gs.Graph, nodes: torch.Tensor, args: argparse.Namespace) -> NodeLoader:
    """Each worker is sent a reference to the stored graph, and maps the same files."""
    return NodeLoader(
        gs.to_pyg(g),
        gs.pyg_sampler(g, FANOUTS),
        input_nodes=nodes,
        batch_size=BATCH_SIZE,
        shuffle=True,
        num_workers=args.workers,
        multiprocessing_context=args.start if args.workers else None,
        # Unless it is forked, a new worker takes seconds to import PyG.
        persistent_workers=args.workers > 0 and args.start != "fork",
    )


def predict(model: GraphSAGE, batch, with_edges: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The scores and the labels of the seeds, which are a batch's first nodes."""
    scores = model(batch.x, batch.edge_index if with_edges else batch.edge_index[:, :0])
    return scores[: batch.batch_size], batch.y[: batch.batch_size]


def train(batches: NodeLoader, epochs: int, with_edges: bool) -> GraphSAGE:
    model = GraphSAGE(FEATURES, 32, len(FANOUTS), COMMUNITIES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for epoch in range(1, epochs + 1):
        losses = []
        for batch in batches:
            loss = torch.nn.functional.cross_entropy(*predict(model, batch, with_edges))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}")
    return model.eval()


@torch.no_grad()
def accuracy(model: GraphSAGE, batches: NodeLoader, with_edges: bool) -> float:
    answers = (predict(model, batch, with_edges) for batch in batches)
    return torch.cat([scores.argmax(dim=1) == y for scores, y in answers]).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=20_000)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--start", choices=["fork", "spawn", "forkserver"], default="spawn")
    args = parser.parse_args()
    torch.set_num_threads(1)  # The workers need the other cores more than so small a model does.
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, gs.Store(folder) as store:
        store.save("communities", planted_communities(args.nodes))
        g = store.load("communities")
        is_held_out = torch.rand(g.num_nodes) < 0.2
        training, held_out = loader(g, ~is_held_out, args), loader(g, is_held_out, args)
        for with_edges, how in ((True, "with"), (False, "without")):
            score = accuracy(train(training, args.epochs, with_edges), held_out, with_edges)
            print(f"held-out accuracy {how} the edges: {score:.1%}")


if __name__ == "__main__":
    main()
