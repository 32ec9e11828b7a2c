"""Holds an image to its size limits: `size.py IMAGE_JSON`."""

import json
import sys
from pathlib import Path

MOST_BYTES = 3_550_000_000
MOST_LAYERS = 48
MOST_BYTES_IN_A_LAYER = 600_000_000


def main(image: str) -> None:
    layers = json.loads(Path(image).read_bytes())["layers"]
    sizes = {layer["History"]["created_by"]: layer["size"] for layer in layers}
    measures = [("bytes in all", sum(sizes.values()), MOST_BYTES), ("layers", len(layers), MOST_LAYERS)]
    measures += [(f"bytes in {name}", size, MOST_BYTES_IN_A_LAYER) for name, size in sizes.items()]
    for what, value, limit in measures:
        print(f"{value:,} {what}")
        if value > limit:
            sys.exit(f"rayflake: the limit is {limit:,}. See data/layers.json and python/rayflake_make/unused.py.")


if __name__ == "__main__":
    main(sys.argv[1])
