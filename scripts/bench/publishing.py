"""Rewrite the measured part of docs/performance.md, and draw its chart."""

from collections import defaultdict

import matplotlib as mpl
from matplotlib.figure import Figure
from results import ROOT, Report, Result
from tables import figure, markdown

PAGE = ROOT / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
BEGIN = "<!-- Written by scripts/bench/run --write-docs, down to the next comment. -->"
END = "<!-- End of the written part. -->"
MET, MISSED = "#3b78b0", "#d9822b"


def write_docs(reports: list[Report]) -> None:
    before, rest = PAGE.read_text().split(BEGIN)
    _, after = rest.split(END)
    parts = [f"## {r.title}\n\n{r.method}\n\n{markdown(r.results)}" for r in reports]
    chart = f"![Speed-ups over the fastest peer, beside their targets]({CHART.name})"
    PAGE.write_text("\n\n".join([before + BEGIN, chart, *parts, _setups(reports), END + after]))
    _draw([result for report in reports for result in report.results if result.target > 1])


def _setups(reports: list[Report]) -> str:
    titles = defaultdict(list)
    for report in reports:
        titles[report.setup].append(report.title)
    if len(titles) > 1:
        lines = [f"- {'; '.join(names)}: {setup}" for setup, names in titles.items()]
    else:
        lines = list(titles)
    return "\n".join(["## Hardware and versions", "", *lines])


def _draw(results: list[Result]) -> None:
    chart = Figure(figsize=(9, 1.2 + 0.42 * len(results)), layout="constrained")
    axes, places = chart.subplots(), range(len(results))
    for missed, colour, label in (False, MET, "target met"), (True, MISSED, "target missed"):
        if bars := {place: r.speed_up - 1 for place, r in enumerate(results) if r.missed == missed}:
            axes.barh(list(bars), list(bars.values()), 0.6, left=1, color=colour, label=label)
    axes.scatter([r.target for r in results], places, 320, "black", marker="|", label="target")
    ends = [max(r.speed_up, r.target) for r in results]
    for place, r in enumerate(results):
        text = f"{figure(r.speed_up)}x {r.rivals[0]}"
        axes.annotate(text, (ends[place], place), (6, 0), textcoords="offset points", va="center")

    axes.set_xscale("log")
    axes.set_xlim(min(1, *(0.8 * r.speed_up for r in results)), 15 * max(ends))
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.set_xlabel("Speed-up over the fastest peer")
    axes.set_yticks(places, [f"{r.work}\n{r.graph}" for r in results], fontsize=9)
    axes.set_ylim(len(results) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False, markerscale=0.6)
    # Text stays text, and the same results give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "graphstore"}):
        chart.savefig(CHART, metadata={"Date": None, "Creator": None})
