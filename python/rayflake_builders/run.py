"""Starts a builder: `run.py MODULE` calls its `build(spec, out)`, with the spec in the type that that states.

Nix names the spec's JSON file in $specPath. Outside Nix it comes on standard input, where a password leaves no trace.
"""

import importlib
import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # In place of this folder, whose names would hide those of libraries.
    sys.path = [str(Path(__file__).parents[1]), *(each for each in sys.path if Path(each) != Path(__file__).parent)]
    from rayflake_core.errors import report_faults

    spec = json.loads(Path(os.environ["specPath"]).read_bytes() if "specPath" in os.environ else sys.stdin.read())
    sys.path[1:1] = spec.get("libraries", [])
    os.umask(0o022)
    builder, out = importlib.import_module(sys.argv[1]), Path(os.environ["out"])
    subject = spec.get("subject") or os.environ.get("name", str(out))
    # The downloader has a plain table, since msgspec is one of the things that it downloads.
    if hasattr(kind := builder.build.__annotations__["spec"], "__struct_fields__"):
        import msgspec

        spec = msgspec.convert(spec, kind, dec_hook=lambda _, text: Path(text))
    sys.exit(report_faults(lambda: builder.build(spec, out), subject))
