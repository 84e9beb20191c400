"""The `evalstore` command: a thin skin over the public API, and the only code that prints.

To add a command, write a function in `commands` and name it in `dispatch.COMMANDS`.
"""
