"""Which job a command means, and where it runs."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from rayflake.jobs.default_place import PlaceFlags
from rayflake.jobs.job import Gone
from rayflake.jobs.lookup import find_job
from rayflake.jobs.record import Record
from rayflake_core.errors import UserError


def add_running_cluster(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    # Under other names than the table's keys, which describe a job and not its place.
    meaning = "a RayCluster that is up, or '' for none (default: the `cluster` setting)"
    choice.add_argument("--cluster", dest="running_cluster", metavar="NAME", help=meaning)
    meaning = "the dashboard of any Ray that is up (default: RAY_ADDRESS, or the `address` setting)"
    choice.add_argument("--address", dest="running_address", metavar="URL", help=meaning)
    choice.add_argument("--slurm", action="store_true", help="the Slurm cluster whose login node this is")


def add_place(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", metavar="NAME", help="where it is (default: the project's, or kubectl's)")
    add_running_cluster(parser)


def place_flags_in(args: argparse.Namespace) -> PlaceFlags:
    return PlaceFlags(args.namespace, args.running_cluster, args.running_address, args.slurm)


def add_job(parser: argparse.ArgumentParser, *, or_the_last: bool = False) -> None:
    if or_the_last:
        parser.add_argument("name", metavar="NAME", nargs="?", help="the job (default: the last that you submitted)")
    else:
        parser.add_argument("name", metavar="NAME", help="the job")
    add_place(parser)
    parser.epilog = "A job that `rayflake list` shows needs only its name."


def job_meant(args: argparse.Namespace) -> Record:
    return find_job(args.name, place_flags_in(args))


@contextmanager
def naming_the_job(name: str) -> Iterator[None]:
    try:
        yield
    except Gone as error:
        raise UserError(
            f"the job {name} can't be found: {error}\n"
            "If it is elsewhere, pass --namespace, --cluster, --address or --slurm."
        ) from None
