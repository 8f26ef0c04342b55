"""A graph to and from immutable Arrow files and a manifest. There is no SQL here."""
