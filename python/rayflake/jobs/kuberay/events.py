"""The times of Kubernetes' objects, and its events, which come in two forms."""

from datetime import datetime

from rayflake.jobs.kuberay.kubectl import Object


def seconds(stamp: str | None) -> float:
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0.0


def created(each: Object) -> float:
    return seconds(each.get("metadata", {}).get("creationTimestamp"))


def first_seen(event: Object) -> float:
    """An event of the newer API, as from the scheduler and from KubeRay 1.8, has only `eventTime` and `series`."""
    return seconds(event.get("firstTimestamp") or event.get("eventTime") or event.get("lastTimestamp")) or created(
        event
    )


def last_seen(event: Object) -> float:
    repeated = (event.get("series") or {}).get("lastObservedTime")
    return max(first_seen(event), seconds(event.get("lastTimestamp")), seconds(repeated))


def span_of(events: list[Object]) -> float:
    """For how long it was seen to happen again."""
    return max(map(last_seen, events)) - min(map(first_seen, events)) if events else 0.0


def condition_of(status: Object, kind: str, value: str) -> Object:
    found = (each for each in status.get("conditions") or [] if (each["type"], each["status"]) == (kind, value))
    return next(found, {})
