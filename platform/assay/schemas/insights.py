"""The API's shapes for probes and explanations."""

from typing import Any, Literal

from pydantic import Field

from assay.schemas.base import Reply, Request, Rows

Activity = Literal["explaining", "probing"]


class Probe(Reply):
    outcome: Literal["found", "none_found", "could_not_run"]
    summary: str
    assumed: list[str] = Field(description="Constraints that were stated, or learned from data.")
    ignored: list[str] = Field(description="Stated constraints that the data does not bear out.")
    databases_tried: int
    timed_out: bool


class Counterexample(Reply):
    tables: dict[str, list[dict[str, Any]]]
    reference_result: Rows
    answer_result: Rows
    suggestions: list[str] = Field(description="The real data obeys these, and the rows do not.")
    holds_real_values: bool
    strength: Literal["strong", "weak"] | None = Field(
        default=None, description="Strong where the rows need nothing unlike today's data."
    )
    weakness: str | None = Field(default=None, description="What a weak one needs, such as a tie.")


class Departure(Reply):
    clause: str
    finding: str
    cause: str
    title: str


class Explanation(Reply):
    outcome: Literal["explained", "matches", "not_found", "cannot_try", "out_of_time"]
    sentence: str
    cause: str
    title: str
    changes: list[Departure]
    repaired_sql: str = Field(description="The answer with the changes made. It matched.")


class Examined(Reply):
    """Each is null where it does not apply, or has not been made yet."""

    explanation: Explanation | None = None
    probe: Probe | None = None
    counterexample: Counterexample | None = None


class Failure(Reply):
    id: int
    key: str
    user: str | None


class Cause(Reply):
    cause: str
    title: str
    results: list[Failure]


class Insights(Reply):
    activity: Activity | None = Field(description="What a worker is doing, or is queued to do.")
    to_explain: int
    to_probe: int
    finds: int
    held: int = Field(default=0, description="The finds that hold a result for review.")
    not_probed: int = Field(default=0, description="Where a required probe could not finish.")
    problem: str | None = Field(description="Why the last try ended early.")


class Statement(Request):
    constraint: str = Field(description="Such as `orders.total is not null`.")


class Constraints(Reply):
    constraints: list[str]
