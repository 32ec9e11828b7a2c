"""`rayflake diff A B`."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from rayflake.registry.image import open_image
from rayflake.supply_chain.diff.compare import compare
from rayflake.supply_chain.diff.text import describe
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="the old image: DIR, oci:DIR[:TAG] or [docker://]REFERENCE")
    parser.add_argument("b", metavar="B", help="the new image")
    parser.add_argument("--json", action="store_true", help="print the whole comparison as JSON")
    parser.add_argument("--exit-code", action="store_true", help="exit with 1 if they differ, and with 2 on an error")


def run(args: argparse.Namespace) -> int:
    if not args.exit_code:
        _show(args)
        return 0
    try:
        return 0 if _show(args) else 1
    except (UserError, OSError, ModuleNotFoundError) as error:
        # An error's usual status, 1, would tell a pipeline that the images differ.
        print(f"rayflake: {error}", file=sys.stderr)
        return 2


def _show(args: argparse.Namespace) -> bool:
    """Returns whether the images are the same."""
    with tempfile.TemporaryDirectory(prefix="rayflake-diff-") as scratch:
        report = compare(open_image(args.a, Path(scratch, "a")), open_image(args.b, Path(scratch, "b")))
    print(json.dumps(report, indent=2) if args.json else "\n".join(describe(report)))
    return bool(report["identical"])
