"""A project's jobs: this machine's records, and what its clusters have."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Any

import msgspec
from msgspec import structs

from rayflake.jobs.console import warn
from rayflake.jobs.default_place import PlaceFlags
from rayflake.jobs.job import Gone
from rayflake.jobs.lookup import projects_places
from rayflake.jobs.ownership import belongs_to
from rayflake.jobs.places import runner_at, settled
from rayflake.jobs.record import Place, Record, now
from rayflake.jobs.records import keep_record, kept_records
from rayflake.model.project import Project
from rayflake.registry.faults import in_parallel
from rayflake_core.errors import UserError

# After that, a job whose end was never seen is no reason to wait for a cluster that may be long gone.
_ASKED_FOR = timedelta(days=30)
_LONGEST_COMMAND = 70


def _places(flags: PlaceFlags, project: Project, kept: Sequence[Record]) -> list[Place]:
    places: list[Place] = []
    try:
        places.extend(map(settled, projects_places(flags, project)))
    except UserError as error:
        places = [place for place in places if not place.is_in_kubernetes]
        if flags != PlaceFlags() or not (kept or places):
            raise
        # Whoever has only ever used an address or Slurm need have no Kubernetes.
        if any(record.place.is_in_kubernetes for record in kept):
            warn(f"the cluster's jobs are left out: {error}")
        kept = [record for record in kept if not record.place.is_in_kubernetes]
    unfinished = (each for each in kept if not each.report and each.age_key > (now() - _ASKED_FOR).timestamp())
    return list(dict.fromkeys([*places, *(record.place for record in unfinished)]))


def _records_at(place: Place, *, must_answer: bool) -> list[Record]:
    try:
        with runner_at(place) as runner:
            return runner.records()
    except UserError as error:
        if must_answer:
            raise
        if not isinstance(error, Gone):
            warn(f"the jobs of {place} are not known: {error}")
        return []


def _up_to_date(kept: Record, listed: Record) -> Record:
    if kept.report or not listed.report:
        return kept
    if not listed.report.has_ended:
        return structs.replace(kept, report=listed.report)
    keep_record(ended := kept.ended_with(listed.report, listed.ended))
    return ended


def jobs_of(project: Project, flags: PlaceFlags, *, of_all_projects: bool) -> list[Record]:
    """Newest first. Each has a report, unless nothing tells its state."""

    def is_wanted(record: Record) -> bool:
        return of_all_projects or belongs_to(project, record)

    kept = [each for each in kept_records() if is_wanted(each) and flags.over(each.place) == each.place]
    is_named = bool(flags.cluster or flags.address or flags.slurm)
    answers = in_parallel(lambda place: _records_at(place, must_answer=is_named), _places(flags, project, kept))
    others: list[Record] = []
    for listed in (record for records in answers for record in records):
        if (at := next((at for at, each in enumerate(kept) if each.is_same_job(listed)), None)) is not None:
            kept[at] = _up_to_date(kept[at], listed)
        elif is_wanted(listed):
            others.append(listed)
    return sorted([*kept, *others], key=lambda record: record.age_key, reverse=True)


def _state_of(record: Record) -> str:
    return record.report.state if record.report else "unknown"


def _digest_of(record: Record) -> str | None:
    return (record.image or "").partition("@")[2] or None


def _duration_of(record: Record) -> str:
    end = now() if record.report and not record.report.has_ended else record.ended
    if not (end and record.submitted and record.command):
        return ""
    minutes, seconds = divmod(max(int((end - record.submitted).total_seconds()), 0), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{seconds:02}s"


def _row_of(record: Record) -> Iterator[str]:
    command = " ".join((record.command or "").split())
    yield from (record.title, _state_of(record))
    yield f"{record.submitted.astimezone():%Y-%m-%d %H:%M}" if record.submitted else ""
    yield from (_duration_of(record), record.user or "")
    yield "Slurm" if record.place.slurm else record.place.address or record.place.cluster or "its own"
    yield (_digest_of(record) or "")[: len("sha256:") + 12]
    yield command if len(command) <= _LONGEST_COMMAND else command[: _LONGEST_COMMAND - 3] + "..."


def as_table(records: Iterable[Record]) -> str:
    head = "NAME", "STATE", "SUBMITTED", "TIME", "USER", "CLUSTER", "DIGEST", "COMMAND"
    # Another's text must not steer the terminal.
    cells = ([cell if cell.isprintable() else ascii(cell) for cell in _row_of(record)] for record in records)
    rows = [head, *([cell or "-" for cell in row] for row in cells)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _for_json(record: Record) -> dict[str, Any]:
    plain = "command", "submitted", "ended", "image", "commit", "variant", "project", "user", "output", "settings"
    return {
        "name": record.title,
        "state": _state_of(record),
        "exitCode": record.report.exit_code if record.report else None,
        "digest": _digest_of(record),
        **{name: getattr(record, name) for name in plain},
        "rerunOf": record.rerun_of,
        **structs.asdict(record.place),
    }


def as_json(records: Iterable[Record]) -> str:
    return json.dumps(msgspec.to_builtins({"version": 1, "jobs": list(map(_for_json, records))}), indent=2)
