"""Time graphstore beside its peers, check that the answers agree, and print Markdown tables."""

import argparse
import inspect
import os
import platform
import re
import sys
import tempfile
import time
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from answers import WrongAnswerError
from results import Report, Settings, report_file
from sections import ON_REQUEST, SECTIONS
from tables import markdown

import graphstore as gs

PACKAGES = (
    "numpy",
    "pyarrow",
    "scipy",
    "igraph",
    "networkit",
    "rustworkx",
    "ladybug",
    "duckdb",
    "onnx-ir",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    add = parser.add_argument
    add("work", nargs="*", help="only the rows whose name has one of these words")
    sections = SECTIONS + ON_REQUEST
    add("--section", action="append", choices=sections, help="only this section; may be repeated")
    add("--shape", action="append", default=[], help="only this graph; may be repeated")
    add("--only-ours", action="store_true", help="run no peer, and so compare no answers")
    add("--times", action="store_true", help="give the times and memory behind the matrix")
    add("--nodes", type=int, default=1_000_000, help="of each generated graph")
    add("--repeats", type=int, default=5, help="the most rounds of each contest")
    add("--write-docs", action="store_true", help="run nothing; put the kept results in the docs")
    args = parser.parse_args()
    if args.nodes < 1000 or args.repeats < 1:
        parser.error("--nodes must be at least 1000, and --repeats at least 1")
    return args


def processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.machine()


def setup(args: argparse.Namespace) -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"{cores} cores of {processor()} under {platform.system()}; "
        f"Python {platform.python_version()}, graphstore {gs.__version__}, {packages}; "
        f"`--nodes {args.nodes} --repeats {args.repeats}`."
    )


def run_section(name: str, args: argparse.Namespace) -> Report:
    """A whole section is kept for --write-docs."""
    section = import_module(f"sections.{name}")
    title, method = inspect.getdoc(section).split("\n\n", 1)
    # Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
    (folder := report_file(name, args.nodes).parent).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        settings = Settings(
            args.nodes, args.repeats, args.work, args.shape, args.only_ours, Path(scratch)
        )
        report = Report(title, method, setup(args), list(section.measure(settings)))
    if not settings.is_partial:
        report.save(name, args.nodes)
    return report


def run(args: argparse.Namespace) -> None:
    for name in gs.__all__:
        getattr(gs, name)  # Or the first call to each layer would be charged for importing it.
    results = []
    for name in args.section or SECTIONS:
        began, report = time.perf_counter(), run_section(name, args)
        if report.results:
            print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
            tables = markdown(report.results, every_time=args.times or bool(args.shape))
            print(f"## {report.title}\n\n{tables}\n", flush=True)
        results += report.results
    if not results:
        sys.exit("no row has that name and shape\nSee docs/performance.md for both.")
    compared = [result for result in results if result.rivals]
    print(f"{sum(r.missed for r in compared)} of {len(compared)} targets missed. {setup(args)}")


def publish(nodes: int) -> None:
    from publishing import write_docs  # Matplotlib is slow to import.

    if missing := [name for name in SECTIONS if not report_file(name, nodes).exists()]:
        flags = " ".join(f"--section {name}" for name in missing)
        sys.exit(f"some sections have no kept result\nRun them first, with {flags}.")
    kept = [name for name in SECTIONS + ON_REQUEST if report_file(name, nodes).exists()]
    write_docs([Report.load(name, nodes) for name in kept])


def main() -> None:
    args = parse_arguments()
    try:
        publish(args.nodes) if args.write_docs else run(args)
    except WrongAnswerError as error:
        sys.exit(f"wrong answer: {error}")


if __name__ == "__main__":
    main()
