"""The parts of HELM's files that evalstore reads."""

from __future__ import annotations

from msgspec import Struct, field


class RunSpec(Struct):
    name: str
    adapter_spec: dict[str, object]
    groups: list[str] = []


class Text(Struct):
    text: str = ""


class Reference(Struct):
    output: Text | str  # plain text in early versions, as is an instance's input
    tags: list[str] = []

    @property
    def text(self) -> str:
        return self.output if isinstance(self.output, str) else self.output.text


class Instance(Struct):
    id: str
    input: dict[str, object] | str = ""
    references: list[Reference] = []
    split: str | None = None
    sub_split: str | None = None
    perturbation: object = None


class Token(Struct):
    text: str
    logprob: float


class Completion(Struct):
    text: str = ""
    tokens: list[object] = []
    finish_reason: dict[str, object] | None = None


class Result(Struct):
    success: bool = True
    completions: list[Completion] = []
    request_datetime: float | None = None


class RequestState(Struct):
    instance: Instance
    train_trial_index: int = 0
    reference_index: int | None = None
    request_mode: str | None = None
    result: Result = field(default_factory=Result)


class ScenarioState(Struct):
    request_states: list[RequestState]


class StatName(Struct):
    name: str
    split: str | None = None
    sub_split: str | None = None
    perturbation: object = None


class Stat(Struct):
    name: StatName
    count: int = 1
    mean: object = None


class InstanceStats(Struct):
    instance_id: str
    stats: list[Stat]
    train_trial_index: int = 0
    perturbation: object = None
