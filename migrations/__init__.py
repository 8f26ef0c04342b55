"""Alembic revisions of the catalog, shipped as `graphstore._migrations`."""
