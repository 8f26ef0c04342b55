"""`python -m graphstore`."""

import sys

from graphstore.cli import main_of_process

if __name__ == "__main__":
    sys.exit(main_of_process())
