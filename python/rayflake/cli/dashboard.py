"""`rayflake dashboard NAME`."""

import argparse
import os
import sys
import threading
import webbrowser

from rayflake.cli.job_arguments import add_place, place_flags_in
from rayflake.jobs.console import say
from rayflake.jobs.inside.access import ray_named
from rayflake.jobs.inside.dashboard import dashboard_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a job, or a cluster that is up")
    add_place(parser)
    parser.add_argument("--port", type=int, help="on 127.0.0.1 (default: 8265 if it is free)")


def run(args: argparse.Namespace) -> int:
    with (
        ray_named(args.name, place_flags_in(args)) as (api, job),
        dashboard_of(api, job, args.port) as server,
    ):
        print(server.link(), flush=True)
        say("Open that link. It works until Ctrl-C.")
        # With no display, Python would start a browser in the terminal.
        if sys.stdout.isatty() and (sys.platform == "darwin" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}):
            threading.Thread(target=webbrowser.open, args=(server.link(single_use=True),), daemon=True).start()
        server.serve_forever()
    return 0
