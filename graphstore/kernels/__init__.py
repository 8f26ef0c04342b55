"""Compiled loops over bare arrays. They release the GIL and range-check what they read."""
