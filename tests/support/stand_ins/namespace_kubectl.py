"""A stand-in for kubectl and a namespace with no operator. It keeps each object as a file beside itself."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

HERE = Path(sys.argv[0]).parent
verb, *names = (word for word in sys.argv[1:] if not word.startswith("-"))
if verb == "config":
    print(json.dumps({"current-context": "team", "contexts": []}))
elif verb == "create":
    made = json.load(sys.stdin)
    made["metadata"] |= {"uid": "1", "creationTimestamp": f"{datetime.now(UTC):%FT%TZ}"}
    (HERE / f"{made['kind'].lower()}.{made['metadata']['name']}.json").write_text(json.dumps(made))
    print(json.dumps(made))
elif len(names) == 1:
    files = HERE.glob(f"{names[0].removesuffix('s')}.*.json")
    print(json.dumps({"items": [json.loads(file.read_text()) for file in files]}))
elif (file := HERE / f"{names[0]}.{names[1]}.json").exists():
    print(f"{names[0]}.ray.io/{names[1]}" if "--output=name" in sys.argv else file.read_text())
elif "--ignore-not-found" not in sys.argv:
    sys.exit(f'Error from server (NotFound): {names[0]}s.ray.io "{names[1]}" not found')
