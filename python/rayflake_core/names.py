"""A package name's normal form (PEP 503). Builders and images have no `packaging` to ask."""

import re


def normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
