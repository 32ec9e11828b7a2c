"""`rayflake doctor`."""

import argparse
import json
from pathlib import Path

from rayflake_core.errors import UserError
from rayflake_node.doctor.cluster import examine_cluster
from rayflake_node.doctor.report import Report, as_json, as_text, examine

REQUIREMENTS = ("gpu", "efa")


def _requirements(text: str) -> list[str]:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= set(REQUIREMENTS):
        raise argparse.ArgumentTypeError(f"{text!r} is not gpu, efa or gpu,efa")
    return names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--require",
        type=_requirements,
        action="extend",
        default=[],
        metavar="gpu,efa",
        help="fail where these are missing; gpu also runs a kernel and starts NCCL",
    )
    parser.add_argument("--address", help="check every node of this Ray cluster: auto, HOST:PORT or ray://HOST:PORT")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    running = parser.add_argument_group("while a job runs")
    running.add_argument("--hang", action="store_true", help="say which rank the others wait for, and where it stands")
    running.add_argument("--job", metavar="ID", help="look at this job of Ray's alone, such as 02000000")
    running.add_argument("--dump", metavar="DIR", type=Path, help="also write the flight recorders, for torchfrtrace")


def run(args: argparse.Namespace) -> int:
    if args.hang and args.require:
        raise UserError("--require starts work on the GPUs, which --hang must leave alone. Leave one out.")
    if args.hang:
        # Imported late: the other checks are due within three seconds.
        from rayflake_node.hang.examine import examine_hang

        return examine_hang(args.address, args.job, args.dump, in_json=args.json)
    if args.job or args.dump:
        raise UserError("--job and --dump are for a job that runs. Add --hang.")
    required = frozenset(args.require)
    nodes = [examine(required)] if args.address is None else examine_cluster(args.address, required)
    report = Report(required, nodes)
    print(json.dumps(as_json(report), indent=2) if args.json else as_text(report))
    return 0 if report.ok else 1
