"""A graph's versions: log."""

from typing import Annotated

from typer import Argument

from graphstore.cli.arguments import AsJson, StoreOption
from graphstore.cli.parsing import Group
from graphstore.cli.saving import print_versions

group = Group("History")


@group.command("log", "deps")
def log(
    name: Annotated[str, Argument(metavar="NAME", help="A stored graph's name.")],
    where: StoreOption,
    as_json: AsJson = False,
) -> None:
    """List a graph's versions, newest first."""
    with where.open_store() as store:
        print_versions("versions", store.log(name), as_json)
