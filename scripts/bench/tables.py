"""Results as Markdown."""

from collections.abc import Callable

from results import OURS, Cost, Result


def markdown(results: list[Result], *, every_time: bool = False) -> str:
    """For the console: times beside their targets and, if there are results for it, a matrix."""
    listed = [r for r in results if every_time or not r.matrix_only or not r.rivals]
    compared = [r for r in results if r.rivals]
    tables = [table([_ours(r) | _comparison(r) for r in listed])] if listed else []
    if any(r.matrix_only for r in compared):
        matrix = _matrix(compared, is_bold=lambda r: r.missed)
        tables.append(f"Speed-up over the fastest peer; a miss is bold.\n\n{matrix}")
    return "\n\n".join(tables)


def published(results: list[Result]) -> str:
    """For the docs: no targets, and a graph or a rival that all rows share is named once."""
    listed = [r for r in results if not r.matrix_only]
    has_one_rival = len({r.rivals[0] for r in listed if r.rivals}) == 1
    rows = [_ours(r) | (_beside(r, has_one_rival) if r.rivals else {}) for r in listed]
    blocks = []
    if len({r.graph for r in listed}) == 1 and listed[0].graph:
        blocks.append(f"Graph: {listed[0].graph}.")
        rows = [row | {"Graph": ""} for row in rows]
    blocks.append(table(rows))
    if len(listed) < len(results):
        blocks.append("Speed-up over the fastest peer on each shape, bold where the peer wins:")
        blocks.append(_matrix(results, is_bold=lambda r: r.speed_up < 1))
    return "\n\n".join(blocks)


def figure(value: float) -> str:
    """About three digits, and never an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}" if value >= 0.001 else "0"


def size(count: float) -> str:
    return f"{figure(count / 1e6)} MB" if count >= 1e6 else f"{figure(count / 1e3)} kB"


def _cost(cost: Cost) -> str:
    if cost.size is not None:
        return size(cost.size)
    time = f"{figure(cost.seconds * 1e3)} ms" if cost.seconds < 100 else f"{cost.seconds:,.0f} s"
    if cost.peak_bytes is None:
        return time
    return f"{time}, {f'{cost.peak_bytes / 1e6:,.0f}' if cost.peak_bytes >= 1e6 else '<1'} MB"


def _ours(r: Result) -> dict[str, str]:
    return {"Work": r.work, "Graph": r.graph, OURS: _cost(r.costs[OURS])}


def _rivals(r: Result) -> tuple[str, str]:
    """The fastest, and the others."""
    fastest, *others = (f"{name}: {_cost(r.costs[name])}" for name in r.rivals)
    return fastest, "; ".join(others)


def _comparison(r: Result) -> dict[str, str]:
    if not r.rivals:
        return {}
    if r.costs[OURS].size is not None:
        most = size(r.most_bytes) if r.most_bytes else f"{1 / r.target:g}x"
        ratio = {"Ratio": f"{figure(1 / r.speed_up)}x the size", "Target": f"≤ {most}"}
    elif r.target >= 1:
        ratio = {"Ratio": f"{figure(r.speed_up)}x as fast", "Target": f"{r.target:g}x"}
    else:
        ratio = {"Ratio": f"{figure(1 / r.speed_up)}x the time", "Target": f"≤ {1 / r.target:g}x"}
    if r.memory_ratio is not None:
        ratio["Ratio"] += f", {r.memory_ratio}x the memory"
        ratio["Target"] += f", ≤ {r.memory_limit}x"
    if r.missed:
        ratio["Target"] += " **missed**"
    fastest, others = _rivals(r)
    return {"Against": fastest, **ratio, "Slower peers": others}


def _beside(r: Result, rival_in_heading: bool) -> dict[str, str]:
    fastest, others = _rivals(r)
    rival = r.rivals[0]
    against = {rival: _cost(r.costs[rival])} if rival_in_heading else {"Against": fastest}
    if r.costs[OURS].size is not None:
        return against | {"Size ratio": f"{figure(1 / r.speed_up)}x"}
    is_contest = r.target >= 1  # Otherwise the rival is a yardstick, which has less to do.
    return against | {
        "Speed-up": f"{figure(r.speed_up)}x" if is_contest else "",
        "Time ratio": "" if is_contest else f"{figure(1 / r.speed_up)}x",
        "Memory ratio": "" if r.memory_ratio is None else f"{r.memory_ratio}x",
        "Slower peers": others,
    }


def _matrix(results: list[Result], is_bold: Callable[[Result], bool]) -> str:
    rows = {r.work: {"Work": r.work} for r in results}
    for r in results:
        speed_up = f"{r.speed_up:,.0f}" if r.speed_up >= 10 else f"{r.speed_up:.2f}"
        rows[r.work][r.graph] = f"**{speed_up}**" if is_bold(r) else speed_up
    return table(list(rows.values()))


def table(rows: list[dict[str, str]]) -> str:
    """Columns come in the order of the fullest row, and an empty one is left out."""
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = dict.fromkeys(key for row in fullest_first for key in row)
    columns = [column for column in columns if any(row.get(column) for row in rows)]
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
