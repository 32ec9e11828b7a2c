"""What a release of Ray says of its own needs."""

import re
from email.parser import BytesHeaderParser

from rayflake_core.names import normalize_name

_PATH = re.compile(r"/usr/lib/python[^/]+/site-packages/ray-[^/]+\.dist-info/METADATA")


def is_rays_metadata(path: str) -> bool:
    return bool(_PATH.fullmatch(path))


def default_extra_in(metadata: bytes) -> list[str]:
    lines = BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", [])
    found = (re.match(r"([\w.-]+).*\bextra *== *[\"']default[\"']", line) for line in lines)
    return sorted({normalize_name(each[1]) for each in found if each})
