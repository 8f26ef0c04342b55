"""The ref-relation classes of each version that is a Dataflow."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "ref_rules",
        sa.Column(
            "version_id",
            sa.Integer,
            sa.ForeignKey("versions.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("rules_version", sa.Integer, nullable=False),
    )
    op.create_table(
        "ref_ports",
        sa.Column(
            "version_id",
            sa.Integer,
            sa.ForeignKey("ref_rules.version_id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("node", sa.Integer, primary_key=True),
        sa.Column("side", sa.Text, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("class_number", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("ref_ports_by_class", "ref_ports", ["version_id", "class_number"])
