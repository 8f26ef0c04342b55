#!/usr/bin/env python3
"""Write Debian's dependency graph as a CSV file, from a package list on standard input.

    apt-cache dumpavail | scripts/make_debian_example.py examples/debian-depends.csv.gz

The same list always gives the same file: rows are sorted, and the gzip header has no name or time.
"""

import argparse
import gzip
import re
import sys
from collections.abc import Iterator
from email.parser import HeaderParser
from pathlib import Path

# A name stops before its architecture (python3:any), version (>= 1.2) or alternatives (| other).
PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]+")


def dependencies(package_list: str) -> Iterator[tuple[str, str]]:
    """Each package with the first alternative of each of its Depends and Pre-Depends."""
    for paragraph in package_list.split("\n\n"):
        fields = HeaderParser().parsestr(paragraph)
        for field in ("Pre-Depends", "Depends"):
            for requirement in fields.get(field, "").split(","):
                if name := PACKAGE_NAME.match(requirement.strip()):
                    yield fields["Package"], name.group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="the .csv.gz file to write")
    output = parser.parse_args().output

    edges = sorted(set(dependencies(sys.stdin.buffer.read().decode(errors="replace"))))
    if not edges:
        sys.exit("the package list has no dependencies\nRun 'apt-get update' first.")
    rows = "".join(f"{package},{needed}\n" for package, needed in edges)
    output.write_bytes(gzip.compress(f"package,depends_on\n{rows}".encode(), mtime=0))
    print(f"wrote {len(edges):,} edges to {output}")


if __name__ == "__main__":
    main()
