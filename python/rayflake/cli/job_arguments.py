"""Which job `status`, `logs` and `stop` mean, and where it runs."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayflake.deploy.values import dns_label, object_name
from rayflake.model.project import project_around
from rayflake.submit.job import Gone
from rayflake.submit.ray_api import dashboard_url
from rayflake.submit.records import Place, Record, record_of
from rayflake_core.errors import UserError


def add_running_cluster(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    # `cluster` is a key of the manifest's table, for the workbench.
    choice.add_argument("--cluster", dest="running_cluster", metavar="NAME", help="a RayCluster that is up")
    choice.add_argument("--address", metavar="URL", help="the dashboard of any Ray that is up")


def place_given(args: argparse.Namespace, namespace: str | None) -> Place:
    if args.address is not None:
        return Place(address=dashboard_url(args.address))
    cluster = None if args.running_cluster is None else object_name("--cluster", args.running_cluster)
    return Place(namespace=namespace and dns_label("--namespace", namespace), cluster=cluster)


def add_job(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the job")
    parser.add_argument("--namespace", metavar="NAME", help="where it is (default: the project's, or kubectl's)")
    add_running_cluster(parser)
    parser.epilog = "A job that was submitted from this machine needs only its name."


def job_meant(args: argparse.Namespace) -> Record:
    """This machine's record of it, unless the flags name another place."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,252}", args.name, re.ASCII):
        raise UserError(f"{args.name!r} is not the name of a job. `rayflake submit` prints it.")
    given, record = place_given(args, args.namespace), record_of(args.name)
    fields = ("namespace", "cluster", "address")
    if record and all(getattr(given, each) in (None, getattr(record.place, each)) for each in fields):
        return record
    return Record(place_given(args, args.namespace or _tables_namespace()))


def _tables_namespace() -> str | None:
    table = project_around(Path()).manifest
    namespace = table.get("namespace") if isinstance(table, dict) else None
    return namespace if isinstance(namespace, str) else None


@contextmanager
def naming_the_job(name: str) -> Iterator[None]:
    try:
        yield
    except Gone as error:
        raise UserError(
            f"the job {name} can't be found: {error}\nIf it is elsewhere, pass --namespace, --cluster or --address."
        ) from None
