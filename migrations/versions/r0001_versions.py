"""Graphs, their versions and tags, and the objects of each version."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute(f"PRAGMA application_id = {0x47525048}")
    store = op.create_table("store", sa.Column("uuid", sa.Text, primary_key=True))
    op.bulk_insert(store, [{"uuid": str(uuid.uuid4())}])
    op.create_table(
        "graphs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("last_number", sa.Integer, nullable=False),
    )
    op.create_table(
        "objects",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("size", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("graph_id", sa.Integer, sa.ForeignKey("graphs.id"), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("uid", sa.Text, nullable=False, unique=True),
        sa.Column("parent_uid", sa.Text),
        sa.Column("created", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("metadata", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("num_nodes", sa.Integer, nullable=False),
        sa.Column("num_edges", sa.Integer, nullable=False),
        sa.Column("identity", sa.Text, nullable=False),
        sa.Column("manifest_object", sa.Text, nullable=False),
        sa.Column("manifest_column", sa.Integer, nullable=False),
        sa.Column("record_object", sa.Text, nullable=False),
        sa.Column("deleted", sa.Text),
        sa.UniqueConstraint("graph_id", "number"),
    )
    op.create_index("versions_by_identity", "versions", ["identity"])
    op.create_index(
        "versions_by_deletion", "versions", ["deleted"], sqlite_where=sa.text("deleted IS NOT NULL")
    )
    op.create_table(
        "version_objects",
        sa.Column(
            "version_id",
            sa.Integer,
            sa.ForeignKey("versions.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("hash", sa.Text, sa.ForeignKey("objects.hash"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("version_objects_by_hash", "version_objects", ["hash"])
    op.create_table(
        "tags",
        sa.Column("graph_id", sa.Integer, sa.ForeignKey("graphs.id"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version_id", sa.Integer, sa.ForeignKey("versions.id"), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("tags_by_version", "tags", ["version_id"])
