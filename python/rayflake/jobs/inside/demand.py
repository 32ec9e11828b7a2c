"""What the jobs of a cluster ask of Ray and what they hold, at one moment, as Ray's state API gives it."""

from msgspec import Struct

from rayflake.jobs.ray_api.client import Node, RayApi

Resources = dict[str, float]
# A job may have millions of tasks that wait, and most are alike.
_MOST_WAITING_TASKS = 100


class Bundle(Struct):
    unit_resources: Resources = {}
    node_id: str | None = None


class Statistics(Struct):
    scheduling_state: str = ""


class Group(Struct):
    """A placement group."""

    creator_job_id: str
    state: str
    bundles: list[Bundle]
    stats: Statistics | None = None


class Work(Struct):
    """An actor or a task."""

    job_id: str
    state: str
    class_name: str = ""
    name: str | None = None
    node_id: str | None = None
    required_resources: Resources | None = None
    type: str = "ACTOR"


class Demand(Struct):
    # Ray's id of the job's driver.
    job_id: str
    nodes: list[Node]
    groups: list[Group]
    actors: list[Work]
    tasks: list[Work]


def demand_of(api: RayApi, job_id: str) -> Demand:
    plain, waits = ("type", "=", "NORMAL_TASK"), ("state", "=", "PENDING_NODE_ASSIGNMENT")
    return Demand(
        job_id,
        api.nodes(),
        api.listing(Group, "placement_groups", ("state", "!=", "REMOVED")),
        api.listing(Work, "actors", ("state", "!=", "DEAD")),
        api.listing(Work, "tasks", plain, ("state", "=", "RUNNING"))
        + api.listing(Work, "tasks", plain, waits, ("job_id", "=", job_id), most=_MOST_WAITING_TASKS),
    )
