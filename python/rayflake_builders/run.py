"""Starts a builder: `run.py MODULE` calls its `build(spec, out)`.

Nix names the spec's JSON file in $specPath. Outside Nix it comes on standard input, where a password leaves no trace.
"""

import importlib
import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from rayflake_core.errors import report_faults

    spec = json.loads(Path(os.environ["specPath"]).read_bytes() if "specPath" in os.environ else sys.stdin.read())
    sys.path[1:1] = spec.get("libraries", [])
    os.umask(0o022)
    builder = importlib.import_module(sys.argv[1])
    out = Path(os.environ["out"])
    sys.exit(report_faults(lambda: builder.build(spec, out), spec.get("subject") or os.environ.get("name", str(out))))
