"""`ncclras`: asks the RAS service in a process of NCCL's how its communicators are doing.

NVIDIA's wheel has the service and not this client, which Ray's hang detector runs. The protocol is one of lines.
"""

import argparse
import socket
import sys
from typing import BinaryIO

_PROTOCOL = 2
_DEFAULT_SECONDS = 5
# The service answers a little after its own time is up, with what it has.
_EXTRA_SECONDS = 5


class _Refusal(Exception):
    pass


def _arguments() -> argparse.Namespace:
    # As in NVIDIA's client, -h is the host.
    parser = argparse.ArgumentParser(
        prog="ncclras", description="Shows the state of a running NCCL job.", add_help=False
    )
    parser.add_argument("-f", "--format", type=str.lower, choices=("text", "json"), help="the default is text")
    parser.add_argument("-h", "--host", default="localhost", help="where a process of the job runs")
    parser.add_argument("-p", "--port", type=int, default=28028, help="as in NCCL_RAS_ADDR")
    parser.add_argument(
        "-t", "--timeout", type=int, metavar="SECONDS", help="how long to wait for the others; 0 for ever"
    )
    parser.add_argument("-m", "--monitor", nargs="?", const="", metavar="GROUPS", help="print events as they happen")
    parser.add_argument("-v", "--verbose", action="store_true", help="list every rank that differs")
    parser.add_argument("--version", action="version", version=f"rayflake's ncclras, for protocol {_PROTOCOL}")
    parser.add_argument("--help", action="help", help="show this")
    args = parser.parse_args()
    if (args.timeout or 0) < 0 or not 0 < args.port < 2**16:
        parser.error("--timeout can't be negative, and --port is between 1 and 65535")
    return args


class _TooOld(Exception):
    """NCCL 2.24 to 2.27 give a report as text, and know nothing else."""


def _expect(connection: socket.socket, answers: BinaryIO, line: str, start: bytes = b"OK", *, option: str = "") -> None:
    connection.sendall(f"{line}\n".encode())
    answer = answers.readline(4096)
    if option and answer.startswith(b"ERROR: Unknown command"):
        raise _TooOld(option)
    if not answer.upper().startswith(start):
        raise _Refusal(f"it answers {line!r} with {answer.decode(errors='replace').strip()!r}")


def _ask(args: argparse.Namespace) -> None:
    seconds = None if args.timeout == 0 else (args.timeout or _DEFAULT_SECONDS) + _EXTRA_SECONDS
    with socket.create_connection((args.host, args.port), seconds) as connection, connection.makefile("rb") as answers:
        _expect(connection, answers, f"CLIENT PROTOCOL {_PROTOCOL}", b"SERVER PROTOCOL ")
        if args.timeout is not None:
            _expect(connection, answers, f"TIMEOUT {args.timeout}")
        if args.format == "json":
            _expect(connection, answers, "SET FORMAT json", option="f")
        if args.monitor is None:
            connection.sendall(b"VERBOSE STATUS\n" if args.verbose else b"STATUS\n")
        else:
            _expect(connection, answers, " ".join(["MONITOR", *args.monitor.split()]), option="m")
            connection.settimeout(None)
        for line in answers:
            sys.stdout.buffer.write(line)
            sys.stdout.flush()


def main() -> int:
    args = _arguments()
    try:
        _ask(args)
    except KeyboardInterrupt:
        return 0 if args.monitor is not None else 130
    except _TooOld as option:
        # In the words of that NCCL's own client. On those alone does Ray warn that its detector can't work.
        print(
            f"ncclras: invalid option -- '{option}'. The job's NCCL is too old for it. "
            "Leave the option out for a report as text.",
            file=sys.stderr,
        )
        return 1
    except (OSError, UnicodeError, _Refusal) as error:
        print(
            f"ncclras: NCCL's RAS service at {args.host}:{args.port} gave no report: {error}. "
            "It runs in each process that has started NCCL 2.24 or later, unless NCCL_RAS_ENABLE is 0.",
            file=sys.stderr,
        )
        return 1
    return 0
