"""The `evalstore` command: a thin layer over the public API, and the only code that prints.

To add a command, write a function in `commands` and add it in `app.build`.
"""
