"""Puts the packages in ~/.local behind the image's. A home that is mounted may hold any version of anything.

A .pth file runs it. Switching that folder off would leave a user who is not root with no place for `pip install`.
"""

import site
import sys


def reorder() -> None:
    """What the folder's own .pth files added lies between it and the image's folder, and moves with it."""
    path, system = sys.path, site.getsitepackages([sys.base_prefix])[0]
    start, end = path.index(str(site.USER_SITE)), path.index(system)
    # Ahead of the standard library, it was named in PYTHONPATH.
    if path.index(system.removesuffix("/site-packages")) < start < end:
        # The packages that a job brings lie there too, and count as the image's.
        home = [path[start], *(each for each in path[start + 1 : end] if not each.endswith("/site-packages"))]
        path[:] = [each for each in path if each not in home] + home
