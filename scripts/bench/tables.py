"""Results as Markdown."""

from results import OURS, Cost, Result


def markdown(results: list[Result], *, every_time: bool = False) -> str:
    """A table of times and, if there are results for it, a matrix of speed-ups."""
    listed = [r for r in results if every_time or not r.matrix_only or not r.rivals]
    compared = [r for r in results if r.rivals]
    tables = [_times(listed)] if listed else []
    if any(r.matrix_only for r in compared):
        tables.append(f"Speed-up over the fastest peer; a miss is bold.\n\n{_matrix(compared)}")
    return "\n\n".join(tables)


def figure(value: float) -> str:
    """About three digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}" if value >= 0.001 else "0"


def _cost(cost: Cost) -> str:
    time = f"{figure(cost.seconds * 1e3)} ms"
    if cost.peak_bytes is None:
        return time
    return f"{time}, {f'{cost.peak_bytes / 1e6:,.0f}' if cost.peak_bytes >= 1e6 else '<1'} MB"


def _comparison(r: Result) -> dict[str, str]:
    if r.target >= 1:
        ratio = {"Ratio": f"{figure(r.speed_up)}x as fast", "Target": f"{r.target:g}x"}
    else:
        ratio = {"Ratio": f"{figure(1 / r.speed_up)}x the time", "Target": f"≤ {1 / r.target:g}x"}
    if r.memory_ratio is not None:
        ratio["Ratio"] += f", {r.memory_ratio}x the memory"
        ratio["Target"] += f", ≤ {r.memory_limit}x"
    if r.missed:
        ratio["Target"] += " **missed**"
    fastest, *others = (f"{name}: {_cost(r.costs[name])}" for name in r.rivals)
    return {"Against": fastest, **ratio, "Slower peers": "; ".join(others)}


def _times(results: list[Result]) -> str:
    return _table(
        [
            {"Work": r.work, "Graph": r.graph, OURS: _cost(r.costs[OURS])}
            | (_comparison(r) if r.rivals else {})
            for r in results
        ]
    )


def _matrix(results: list[Result]) -> str:
    rows = {r.work: {"Work": r.work} for r in results}
    for r in results:
        speed_up = f"{r.speed_up:,.0f}" if r.speed_up >= 10 else f"{r.speed_up:.2f}"
        rows[r.work][r.graph] = f"**{speed_up}**" if r.missed else speed_up
    return _table(list(rows.values()))


def _table(rows: list[dict[str, str]]) -> str:
    """Columns come in the order of the fullest row, and an empty one is left out."""
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = dict.fromkeys(key for row in fullest_first for key in row)
    columns = [column for column in columns if any(row.get(column) for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
