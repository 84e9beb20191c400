"""Reads a PostgreSQL URL as psql would, and keeps its password out of everything that may be shown."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evalstore.errors import InputError

# Without these, a server that has gone silent would be waited for during hours.
_DEFAULTS = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}


def parse(address: str) -> tuple[str, Callable[[], Any]]:
    """The name for messages, and a function that connects. `address` is the URL without its scheme."""
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    authority, slash, tail = address.partition("/")
    login, at, hosts = authority.rpartition("@")
    user, database = login.partition(":")[0], tail.partition("?")[0]
    given: dict[str, Any] | None = None
    # A stray / or ? moves part of the password into a field that messages show.
    if "@" not in database and "?" not in user and "\0" not in address:
        # The parser's error quotes the URL.
        with suppress(psycopg.Error, ValueError):
            login = re.sub("@|%(?![0-9a-fA-F]{2})", lambda mark: f"%{ord(mark[0]):02X}", login)
            given = conninfo_to_dict(f"postgresql://{login}{at}{hosts}{slash}{tail}")
    if given is None or not re.fullmatch(r"[\d,]*", given.get("port", "")):
        raise InputError(
            "The PostgreSQL URL is malformed. Its form is postgresql://USER@HOST:PORT/NAME. "
            "In a password, write / as %2F, ? as %3F and & as %26, or give it in PGPASSWORD."
        )
    options: dict[str, Any] = {**_DEFAULTS, "fallback_application_name": "evalstore", **given}
    options["client_encoding"] = "utf8"
    if "PGCONNECT_TIMEOUT" not in os.environ:
        options.setdefault("connect_timeout", "20")
    name = f"postgresql://{user}{at if user else ''}{hosts.partition('?')[0]}{slash}{database}"
    return name, lambda: psycopg.connect(**options)
