"""With no `storage`, a job's results end with its cluster. So they are saved to this machine first."""

import fcntl
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath

from rayflake.deploy.storage import NONE, is_on_nodes
from rayflake.files import state_home
from rayflake.jobs.console import say, warn
from rayflake.jobs.inside.access import Inside, inside_of
from rayflake.jobs.job import Gone, NeverRan, Unreachable
from rayflake.jobs.outputs.files import File, copy_files, in_words, results_in
from rayflake.jobs.outputs.on_cluster import OnCluster
from rayflake.jobs.record import Record
from rayflake.jobs.records import as_kept
from rayflake.jobs.report import Report
from rayflake_core.errors import UserError

MOST_SAVED = 5 * 10**9
# How long a job's own cluster stays where not all could be saved, for the user to start `download`.
_LAST_CHANCE_S = 600
_TRIES = 3


def needs_saving(record: Record) -> bool:
    return bool(record.output and is_on_nodes(record.output) and (record.settings or {}).get("storage") != NONE)


def saved_folder(record: Record) -> Path:
    return state_home() / "outputs" / PurePosixPath("/", str(record.output)).name.lstrip(".")


def _receipt(record: Record) -> Path:
    """It exists once nothing is left on the cluster that this machine lacks."""
    return saved_folder(record).with_name(f".{saved_folder(record).name}.whole")


def is_saved_whole(record: Record) -> bool:
    return _receipt(record).exists() and (saved_folder(record).is_dir() or not _receipt(record).stat().st_size)


@contextmanager
def one_copy_at_a_time(record: Record) -> Iterator[None]:
    """Of two at once, the first to end would let the cluster go under the other."""
    folder = saved_folder(record)
    with ExitStack() as stack:
        # The copy itself reports a home that can't be written.
        with suppress(OSError):
            # The results may hold anything.
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(folder.with_name(f".{folder.name}.lock").open("ab")), fcntl.LOCK_EX)
        yield


def on_its_nodes(record: Record, inside: Inside) -> OnCluster:
    # Other jobs have the same home.
    since = record.age_key if record.place.is_running_cluster else 0
    folders = {"": (str(record.output), 0.0), "ray_results/": ("~/ray_results", since)}
    return OnCluster(inside.output_of, folders, on_every_node=True)


def newest_that_fit(files: Sequence[File], room: int) -> list[File]:
    """Half a checkpoint is of no use, so a folder with such a name is taken whole or not at all."""
    groups = defaultdict(list)
    for file in files:
        groups[found[0] if (found := re.match(r"(?:[^/]*/)*?checkpoint[^/]*/", file.name)) else file.name].append(file)
    chosen = []
    for group in sorted(groups.values(), key=lambda group: max(file.modified_ns for file in group), reverse=True):
        if (size := sum(file.size for file in group)) <= room:
            chosen += group
            room -= size
    return chosen


def _save(record: Record, inside: Inside, has_ended: bool) -> str | None:
    """Returns what was left out."""
    source, folder = on_its_nodes(record, inside), saved_folder(record)
    files = results_in(source)
    if chosen := newest_that_fit(files, MOST_SAVED):
        copy_files(source, chosen, folder, "Saving the job's results")
        say(f"Saved the job's results in {folder}: {in_words(chosen)}. `rayflake download {record.title}` copies them.")
    if left := sorted(set(files) - set(chosen)):
        return f"{in_words(left)} were not saved, since the limit is {MOST_SAVED / 1e9:.0f} GB. `storage` has none."
    if has_ended and not source.has_missed_a_node:
        _receipt(record).write_text(in_words(files) if files else "")
    return None


def _save_or_explain(record: Record, inside: Inside, has_ended: bool) -> str | None:
    for tries_left in reversed(range(_TRIES)):
        try:
            return _save(record, inside, has_ended)
        except (UserError, OSError) as error:
            if not (tries_left and isinstance(error, Unreachable)):
                return f"the job's results were not saved: {error}"
    return None


def _save_while_held(record: Record, has_ended: bool) -> str | None:
    with inside_of(record) as inside, inside.held() as stay:

        def with_a_last_chance(problem: str) -> str:
            when = f"in the next {_LAST_CHANCE_S // 60} minutes" if stay(_LAST_CHANCE_S) else "while the cluster is up"
            return f"{problem}\n`rayflake download {record.title}` fetches all of them, {when}."

        try:
            problem = _save_or_explain(record, inside, has_ended)
        except KeyboardInterrupt:
            if has_ended:
                warn(with_a_last_chance("the job's results are not all saved."))
            raise
        return problem and with_a_last_chance(problem)


def save_results(record: Record, *, has_ended: bool) -> str | None:
    """Returns what the user must be told if any are left behind. Raises Gone where the cluster is."""
    if not needs_saving(record):
        return None
    with one_copy_at_a_time(record):
        return None if is_saved_whole(record) else _save_while_held(record, has_ended)


def save_or_warn(record: Record, *, has_ended: bool) -> None:
    try:
        problem = save_results(record, has_ended=has_ended)
    except NeverRan:
        return
    except UserError as error:
        problem = f"the job's results were not saved: {error}"
    if problem:
        warn(problem)


def _is_past_saving(report: Report) -> bool:
    """`stop` has saved them, or there is nothing to save them from."""
    return any(reason.kind in ("stopped", "deleted") for reason in report.reasons)


def save_at_the_end(record: Record, report: Report) -> None:
    if record.place.is_running_cluster or not _is_past_saving(report):
        save_or_warn(record, has_ended=True)


def save_after_the_end(record: Record, report: Report) -> None:
    """A job's own cluster stays for a minute."""
    if as_kept(record) and not (record.place.is_running_cluster or _is_past_saving(report)):
        with suppress(Gone):
            if problem := save_results(record, has_ended=True):
                warn(problem)
