"""How results reach standard output, in each format. Nothing here knows about a particular command."""
