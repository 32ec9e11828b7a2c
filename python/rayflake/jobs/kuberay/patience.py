"""When a fault counts as hopeless. Most that look so at first sight pass, and Kubernetes goes on trying."""

from msgspec import structs

from rayflake.jobs.report import Reason, Report

# For what a controller may be about to make or to allow: a Secret, a claim, a copy of the image in another region.
FOR_AN_OBJECT_S = 120
# For a node that has just joined, whose role or drivers may not be ready. By then kubelet tries only every 5 minutes.
FOR_A_NODE_S = 300
_WATCHED_S = 60


def once_it_lasts(reason: Reason, lasted_s: float, patience_s: int) -> Reason:
    if lasted_s >= patience_s:
        return structs.replace(reason, fatal=True)
    wait = f"This may pass, so a job that has not started gets {patience_s // 60} minutes."
    return structs.replace(reason, advice=f"{wait} If it lasts: {reason.advice}" if reason.advice else wait)


def missing(kind: str, name: str) -> Reason:
    return Reason(
        f"missing-{kind.lower().replace(' ', '-')}",
        f"The namespace has no {kind} `{name}`",
        "Create it, or fix its name and submit again.",
    )


class Watch:
    """A condition keeps its time when its cause changes. So a cause that is new to whoever follows a job is watched."""

    def __init__(self) -> None:
        self._since: dict[str, float] | None = None

    def hopeless(self, report: Report, now: float) -> Reason | None:
        first = now - _WATCHED_S if self._since is None else now
        self._since = since = {each.kind: (self._since or {}).get(each.kind, first) for each in report.reasons}
        # Once a job runs, its own failure policy decides what the loss of a pod means.
        reasons = report.reasons if report.state == "waiting" else ()
        return next((each for each in reasons if each.fatal and since[each.kind] <= now - _WATCHED_S), None)
