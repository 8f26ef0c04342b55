"""The catalog's tables as of `migrate.REVISION`, to which migrations/ leads older ones."""

from sqlalchemy import (
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from graphstore.store.catalog.transaction import Transaction

tables = MetaData()

store = Table(
    "store",
    tables,
    Column("uuid", Text, primary_key=True),
    # When `recover` last had to guess, in Unix nanoseconds.
    Column("repaired", Integer, nullable=False, server_default="0"),
)

# The objects that are entries of the log. The last is that of the last change.
log = Table(
    "log",
    tables,
    Column("position", Integer, primary_key=True),
    Column("hash", Text, nullable=False),
    Column("whole", Integer, nullable=False),
)

graphs = Table(
    "graphs",
    tables,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # Kept when versions go, so that a number is never used twice.
    Column("last_number", Integer, nullable=False),
)

objects = Table(
    "objects",
    tables,
    Column("hash", Text, primary_key=True),
    Column("size", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# Times are ISO 8601 text in UTC, to the microsecond, so they compare as text.
versions = Table(
    "versions",
    tables,
    Column("id", Integer, primary_key=True),
    Column("graph_id", Integer, ForeignKey("graphs.id"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("uid", Text, nullable=False, unique=True),
    Column("parent_uid", Text),
    Column("created", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("metadata", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("num_nodes", Integer, nullable=False),
    Column("num_edges", Integer, nullable=False),
    Column("identity", Text, nullable=False),
    Column("manifest_object", Text, nullable=False),
    Column("manifest_column", Integer, nullable=False),
    # Only a version that format 1 saved has a record.
    Column("record_object", Text),
    Column("deleted", Text),
    # The order of history: twice the number, or odd if it was slipped in behind later versions.
    Column("place", Integer, nullable=False),
    # The name in its record, if the graph has been renamed since.
    Column("recorded_name", Text),
    # A compacted version has only its delta, which then stands as its manifest too.
    Column("delta_object", Text),
    Column("base_uid", Text),
    # Where its manifest used to lie, for the pickles of that time.
    Column("former", Text),
    UniqueConstraint("graph_id", "number"),
    Index("versions_by_place", "graph_id", "place"),
    Index("versions_by_identity", "identity"),
    # Also the only second copy of this time, by which an integrity check finds damage to it.
    Index("versions_by_deletion", "deleted", sqlite_where=text("deleted IS NOT NULL")),
)

# What is left of a collected version, so that a ref by time does not take an older one for it.
tombstones = Table(
    "tombstones",
    tables,
    Column("graph_id", Integer, ForeignKey("graphs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("place", Integer, nullable=False),
    Column("uid", Text, nullable=False),
    Column("created", Text, nullable=False),
    Column("parent_uid", Text),
    sqlite_with_rowid=False,
)

version_objects = Table(
    "version_objects",
    tables,
    Column("version_id", Integer, ForeignKey("versions.id", ondelete="CASCADE"), primary_key=True),
    Column("hash", Text, ForeignKey("objects.hash"), primary_key=True),
    Index("version_objects_by_hash", "hash"),
    sqlite_with_rowid=False,
)

tags = Table(
    "tags",
    tables,
    Column("graph_id", Integer, ForeignKey("graphs.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("version_id", Integer, ForeignKey("versions.id"), nullable=False),
    Index("tags_by_version", "version_id"),
    sqlite_with_rowid=False,
)

# A Dataflow has a row here even if it has no classes, which tells "none" from "not worked out".
ref_rules = Table(
    "ref_rules",
    tables,
    Column("version_id", Integer, ForeignKey("versions.id", ondelete="CASCADE"), primary_key=True),
    Column("rules_version", Integer, nullable=False),
)

ref_ports = Table(
    "ref_ports",
    tables,
    Column(
        "version_id",
        Integer,
        ForeignKey("ref_rules.version_id", ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("node", Integer, primary_key=True),
    Column("side", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("class_number", Integer, nullable=False),
    Index("ref_ports_by_class", "version_id", "class_number"),
    sqlite_with_rowid=False,
)

_USES = "EXISTS (SELECT 1 FROM version_objects WHERE version_id = versions.id AND hash = {})"
_RULES = {
    "a version's number is above its graph's last": """SELECT 1
        FROM versions JOIN graphs ON graphs.id = graph_id WHERE number > last_number""",
    "a tag is on a version of another graph": """SELECT 1
        FROM tags JOIN versions ON versions.id = version_id
        WHERE tags.graph_id != versions.graph_id""",
    "a version's objects lack its manifest, record or delta": f"""SELECT 1 FROM versions
        WHERE NOT {_USES.format("manifest_object")}
        OR record_object IS NOT NULL AND NOT {_USES.format("record_object")}
        OR delta_object IS NOT NULL AND NOT {_USES.format("delta_object")}""",
}


def check_catalog(tx: Transaction) -> None:
    """Raise CorruptError unless SQLite's pages, the indexes and the references all agree."""
    tx.check_integrity()
    if len(tx.rows("SELECT uuid, repaired FROM store")) != 1:
        raise tx.damage("it does not hold one UUID")
    for fault, offenders in _RULES.items():
        if tx.rows(f"{offenders} LIMIT 1"):
            raise tx.damage(fault)
