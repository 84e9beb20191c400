"""Reads and scores Parquet predictions on Apache Spark. Call `require_extra` before importing its modules."""

import warnings
from importlib.util import find_spec

from evalstore.errors import InputError


def require_extra() -> None:
    if lacking := [name for name in ("pyspark", "sqlglot", "pyarrow") if find_spec(name) is None]:
        raise InputError(
            f"--engine spark needs evalstore's spark extra ({', '.join(lacking)} not found) and Java 17 or later. "
            "In evalstore's folder, run: pip install '.[spark]'"
        )
    # pyspark says this when it is imported, although nothing here hands it a pandas frame.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
