"""A SQL-backed evaluation store. Only the names here, and the row types in `evalstore.rows`, are public."""

from evalstore.api.store import Store, open, score
from evalstore.custom import Item, Prediction, metric
from evalstore.errors import EvalstoreError, EvalstoreWarning, InputError, StoreError
from evalstore.results import Rows

__version__ = "0.1.0"

__all__ = [
    "EvalstoreError",
    "EvalstoreWarning",
    "InputError",
    "Item",
    "Prediction",
    "Rows",
    "Store",
    "StoreError",
    "__version__",
    "metric",
    "open",
    "score",
]
