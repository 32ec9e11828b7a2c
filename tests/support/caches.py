"""A cache of a test's own. It starts as links to the items of the user's, so that nothing is made twice."""

import os
import re
import tempfile
from pathlib import Path

from rayflake.image.local_cache import local_cache


def item_of(oci, descriptor):
    """The folder in the cache that has a layer of a built image."""
    return (oci / "blobs" / descriptor["digest"].replace(":", "/")).readlink().parents[1]


def cache_home_without(folder, pattern):
    """For XDG_CACHE_HOME. The cache there lacks the items whose names start with the pattern."""
    home = Path(tempfile.mkdtemp(prefix="cache-", dir=folder))
    (items := home / "rayflake/builds/items").mkdir(parents=True)
    for item in local_cache().folder.glob("items/*"):
        if not re.match(pattern, item.name):
            (items / item.name).symlink_to(item)
    return home


def cache_without(folder, pattern):
    return os.environ | {"XDG_CACHE_HOME": str(cache_home_without(folder, pattern))}
