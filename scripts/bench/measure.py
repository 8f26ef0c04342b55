"""Time graphstore beside its peers, check that the answers agree, and print a Markdown table."""

import argparse
import gc
import os
import platform
import sys
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version

import numpy as np
from answers import WrongAnswerError, require
from fusion_rows import FUSION_ROWS
from model_rows import MODEL_ROWS
from rows import ROWS, Entrant, Row
from shapes import EDGES_PER_NODE, SHAPES, Workload

import graphstore as gs

Times = dict[str, float]  # Each library's best time, in seconds.

OURS = "graphstore"
ALL_ROWS = [*ROWS, *FUSION_ROWS, *MODEL_ROWS]


def run_once(entrant: Entrant, workload: Workload) -> tuple[float, object]:
    graph = entrant.prepare(workload)
    gc.disable()
    try:
        began = time.perf_counter()
        result = entrant.run(graph, workload)
        return time.perf_counter() - began, result
    finally:
        gc.enable()


def measure(row: Row, workload: Workload, repeats: int) -> Times:
    """Check the answers, then time the libraries by turns, so that noise falls on all alike."""
    answers = {e.library: e.answer(workload, run_once(e, workload)[1]) for e in row.entrants}
    for library, answer in answers.items():
        require(np.array_equal(answer, answers[OURS]), f"{library} and {OURS} agree")
    rounds = [[run_once(e, workload)[0] for e in row.entrants] for _ in range(repeats)]
    return dict(zip(answers, np.min(rounds, axis=0), strict=True))


def measure_all(rows: list[Row], nodes: int, repeats: int) -> dict[tuple[str, str], Times]:
    """The times for each row's work and shape. One shape is in memory at a time."""
    results = {}
    with tempfile.TemporaryDirectory() as folder, gs.Store(folder) as store:
        for shape in SHAPES:
            wanted = [row for row in rows if shape in row.shapes]
            workload = Workload(shape, nodes, store) if wanted else None
            for row in wanted:
                print(f"{row.work}, {shape}", file=sys.stderr)
                results[row.work, shape] = measure(row, workload, repeats)
    return results


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def print_table(rows: list[Row], results: dict[tuple[str, str], Times]) -> None:
    libraries = list(dict.fromkeys(e.library for row in rows for e in row.entrants))
    table = [
        ["Work", "Graph", *(f"{name} (ms)" for name in libraries), "Speed-up", "Target"],
        ["---", "---", *["---:"] * (len(libraries) + 2)],
    ]
    for row in rows:
        for shape in row.shapes:
            times = results[row.work, shape]
            peers = [t for library, t in times.items() if library != OURS]
            ratio = min(peers, default=np.nan) / times[OURS]
            goal = row.target if shape in ("random", "DAG") or len(row.shapes) < 4 else 1
            target = f"{goal:g}x{' (missed)' if ratio < goal else ''}"
            cells = [milliseconds(times.get(library)) for library in libraries]
            table.append([row.work, shape, *cells, f"{ratio:,.2f}x", target])
    for cells in table:
        print(f"| {' | '.join(cells)} |")


def print_method(nodes: int, repeats: int) -> None:
    names = "scipy", "igraph", "rustworkx", "onnx-ir"
    peers = ", ".join(f"{name} {version(name)}" for name in names)
    print(
        f"\nGenerated graphs have {nodes:,} nodes and about {EDGES_PER_NODE * nodes:,} edges. "
        f"Best of {repeats}; the speed-up is over the fastest peer.\n"
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores; "
        f"Python {platform.python_version()}, graphstore {gs.__version__}, {peers}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    parser.add_argument("work", nargs="*", help="only the rows whose name has one of these words")
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of each generated graph")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each call")
    parser.add_argument("--shape", action="append", choices=SHAPES, help="only this shape")
    parser.add_argument("--only-ours", action="store_true", help="time no peer")
    args = parser.parse_args()
    rows = [r for r in ALL_ROWS if any(w.lower() in r.work.lower() for w in args.work or [""])]
    if not rows:
        parser.error(f"no such row among: {'; '.join(row.work for row in ALL_ROWS)}")
    rows = [replace(r, shapes=[s for s in r.shapes if s in (args.shape or SHAPES)]) for r in rows]
    if args.only_ours:
        rows = [replace(row, entrants=row.entrants[:1]) for row in rows]
    if args.nodes < 100 or args.repeats < 1:
        parser.error("--nodes must be at least 100, and --repeats at least 1")

    try:
        print_table(rows, measure_all(rows, args.nodes, args.repeats))
    except WrongAnswerError as error:
        sys.exit(f"wrong answer: {error}")
    print_method(args.nodes, args.repeats)


if __name__ == "__main__":
    main()
