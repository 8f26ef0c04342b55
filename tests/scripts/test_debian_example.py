import gzip
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_debian_example.py"

PACKAGE_LIST = """\
Package: git
Pre-Depends: dpkg (>= 1.15~)
Depends: perl:any, libc6 (>= 2.34), libc6 (<< 3),
 g++-12 | clang
Recommends: less

Package: data
Description: needs nothing

Package: dpkg
Depends: libc6
"""


def test_it_keeps_first_alternatives_without_versions_and_no_time(tmp_path):
    output = tmp_path / "out.csv.gz"
    subprocess.run([sys.executable, SCRIPT, output], input=PACKAGE_LIST, text=True, check=True)
    assert gzip.decompress(output.read_bytes()).decode().split() == [
        "package,depends_on",
        "dpkg,libc6",
        "git,dpkg",
        "git,g++-12",
        "git,libc6",
        "git,perl",
    ]
    assert output.read_bytes()[3:8] == bytes(5), "the gzip header has a name or a time"
