"""`python -m graphstore`."""

import sys

from graphstore.cli import main

if __name__ == "__main__":
    sys.exit(main())
