"""`rayflake debug`."""

import argparse
import os
import select
import socket
import sys

from rayflake_core.errors import UserError
from rayflake_node.in_job.breakpoints import Stop, stops_here


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", type=int, nargs="?", help="as the job's log gives it, if several wait")
    parser.epilog = "`continue` lets the process go on. Ctrl-D leaves it stopped."


def _meant(wanted: int | None) -> Stop:
    stops = stops_here()
    if len(fitting := [stop for stop in stops if wanted in (None, stop.thread)]) == 1:
        return fitting[0]
    if not stops:
        raise UserError(f"no process on {socket.gethostname()} waits at a breakpoint(). `rayflake status` says where.")
    raise UserError("choose one of these by its ID:\n" + "\n".join(f"  {s.thread}  {s.place}" for s in stops))


def run(args: argparse.Namespace) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(_meant(args.id).socket))
        sources = [connection.fileno(), sys.stdin.fileno()]
        while True:
            if connection.fileno() in select.select(sources, [], [])[0]:
                if not (said := connection.recv(2**16)):
                    return 0
                sys.stdout.buffer.write(said)
                sys.stdout.buffer.flush()
            elif typed := os.read(sources[1], 2**16):
                connection.sendall(typed)
            else:
                connection.shutdown(socket.SHUT_WR)
                del sources[1]
