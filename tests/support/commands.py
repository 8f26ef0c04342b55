"""Every command of the program, by name, in the order of the help."""

from graphstore.cli import app

COMMANDS = {c.name: c for section in app.sections(app.COMMANDS) for c in section.commands}
