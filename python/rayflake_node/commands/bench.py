"""`rayflake bench allreduce`."""

import argparse
import json
import math
import sys
from contextlib import suppress

from rayflake_node.bench.allreduce import benchmark
from rayflake_node.bench.report import as_json, as_text


def _workers(text: str) -> int:
    if not (text.isdecimal() and int(text) >= 2):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 2 or more")
    return int(text)


def _bandwidth(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of GB/s, such as 300 or 2.5")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    summary = "time an all-reduce between Ray workers: NCCL on GPUs, Gloo on CPUs"
    benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")
    command = benchmarks.add_parser("allreduce", help=summary, description=summary)
    command.add_argument("--address", default="auto", help="the Ray cluster: auto, HOST:PORT or ray://HOST:PORT")
    command.add_argument(
        "--workers", type=_workers, metavar="N", help="how many ranks (default: one for each GPU, or else each node)"
    )
    command.add_argument(
        "--min-busbw", type=_bandwidth, metavar="GB/S", help="fail if the largest size has less bus bandwidth"
    )
    command.add_argument("--pairwise", action="store_true", help="also time pairs of nodes, to find a slow one")
    command.add_argument("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> int:
    report = benchmark(args.address, args.workers, args.pairwise, args.min_busbw)
    print(json.dumps(as_json(report), indent=2) if args.json else as_text(report), flush=True)
    for level, messages in (("warning", report.warnings), ("failed", report.failures)):
        for message in messages:
            print(f"rayflake: {level}: {message}", file=sys.stderr)
    return 1 if report.failures else 0
