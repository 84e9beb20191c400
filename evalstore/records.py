"""What the readers in `formats` produce and the store consumes. No file format or database shows through."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal, TypeAlias

from msgspec import Struct, field

TaskName: TypeAlias = Literal["qa", "choice", "ranking", "matching", "scores"]
Warn: TypeAlias = Callable[[str], None]


class ReadOptions(Struct, frozen=True):
    """How to read a user's file."""

    map: Mapping[str, str] = field(default_factory=dict)  # our field -> their column
    format: str | None = None
    encoding: str | None = None
    index_base: int | None = None
    tag_columns: Sequence[str] = ()


class Settings(Struct, frozen=True, omit_defaults=True):
    """A truth version's settings, which the next version inherits."""

    primary: str
    cluster: str = "none"  # a tag, "context" or "none"
    normalizer: str | None = None
    min_grade: float | None = None
    # These two only say how files are read, so a change of them alone is no new version.
    index_base: int | None = None
    tag_columns: tuple[str, ...] = ()


class Gold(Struct, frozen=True, omit_defaults=True):
    """A gold answer. Offsets count code points, leave out the end, and are both given or both None."""

    text: str
    start: int | None = None
    end: int | None = None


class Item(Struct, frozen=True, omit_defaults=True):
    """An item's input and label. It sets its own task's label field alone; None there means unlabelled."""

    id: str
    question: str | None = None  # for ranking and matching, the query's text
    context: str | None = None
    options: tuple[str, ...] | None = None  # None in a bare answer key
    answers: tuple[Gold, ...] | None = None  # qa; empty means no answer
    choice: int | None = None  # choice; counts from 0
    grades: dict[str, float] | None = None  # ranking
    matches: tuple[str, ...] | None = None  # matching; empty means that nothing matches
    target: str | None = None  # scores: what the harness compared with. Such items always count
    tags: dict[str, str] = {}


class Target(Struct, frozen=True, omit_defaults=True):
    """A segment that queries are matched to."""

    id: str
    text: str | None = None
    tie: str | None = None


class Truth(Struct):
    """One whole set of ground truth, with unique ids.

    For matching, `items` holds every query, copies and unlabelled ones too, in the order of the queries file and
    then of the truth file. `targets` holds every target that has a text or a tie name.
    """

    task: TaskName
    items: list[Item]
    targets: list[Target] = []


class Asides(Struct):
    """What a predictions file holds beside its predictions. It is checked, and not stored."""

    inputs: list[Item] = []  # of some rows
    rivals: list[str] = []  # unread columns, where the one that was read is named as a gold answer's would be


# Predictions are parallel lists, which keeps millions of them cheap. `samples` counts each item's repeated
# samples from 1. The rows of one sample need not be adjacent.


class QaPredictions(Struct):
    """One entry for each candidate answer."""

    ids: list[str]
    samples: list[int]
    ranks: list[int]  # 1, 2, ... without gaps in each sample
    answers: list[str | None]  # "" abstains; None is an invalid prediction
    starts: list[int | None]  # both offsets, or neither
    ends: list[int | None]
    no_answer_scores: list[float | None]  # finite; read at rank 1
    asides: Asides = field(default_factory=Asides)


class ChoicePredictions(Struct):
    """One entry for each sample, as the file gave it; `formats.choices.resolve` finds the options meant."""

    ids: list[str]
    samples: list[int]
    answers: list[str | None]  # a letter, an option's text or an index, as text
    responses: list[str | None]
    logits: list[list[float] | None]  # may hold NaN and infinities; probabilities arrive as their logarithms
    asides: Asides = field(default_factory=Asides)


class RankedBatch(Struct):
    """One entry for each returned document. Exactly one of score and place is set, alike for a whole run."""

    ids: list[str]
    samples: list[int]
    docs: list[str | None]  # None, with neither score nor place: the query was answered with an empty list
    scores: list[float | None]  # finite
    places: list[int | None]  # 1, 2, ... in a ranked list


class RankingPredictions(Struct):
    """Streamed, because runs have millions of lines. The store finds documents that a scored run repeats."""

    batches: Iterator[RankedBatch]


class MatchingPredictions(Struct):
    """One entry for each distinct predicted target of a sample."""

    ids: list[str]
    samples: list[int]
    targets: list[str | None]  # None, alone in its sample: the empty answer
    scores: list[float | None]  # finite


Predictions: TypeAlias = QaPredictions | ChoicePredictions | RankingPredictions | MatchingPredictions


class LoggedMetric(Struct, frozen=True):
    name: str  # such as lm_eval/acc
    reported: float | None = None  # the harness's own figure
    lower_is_better: bool = False
    why_it_may_differ: str | None = None  # a clause, shown if our figure is not the reported one


class LoggedSample(Struct):
    id: str
    sample: int  # from 1 for each item
    scores: dict[str, float]  # finite, by metric name. One left out counts as an unusable prediction
    prediction: str | None = None
    logits: list[float] | None = None  # in a choice log
    errored: bool = False


class LoggedRun(Struct):
    """One model on one task, as a harness logged it."""

    source: str  # the file, for messages
    dataset: str | None  # a valid dataset name; None if the log has none
    has_logits: bool  # whether its items have options and a gold one, and its samples a log-likelihood for each
    model: str | None
    date: datetime | None  # in UTC, with its time zone
    params: dict[str, str]  # without secrets
    items: list[Item]
    samples: list[LoggedSample]
    metrics: list[LoggedMetric]  # the primary one first
