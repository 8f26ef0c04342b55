"""Alembic's entry point. The store supplies the connection, and begins and ends the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
