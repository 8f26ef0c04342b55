"""From files to a stored graph."""

from graphstore.ingest.importing import import_files

__all__ = ["import_files"]
