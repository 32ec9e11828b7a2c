"""What a layer cannot hold. It is an error, since the image would differ from what was put into it."""

import stat

from rayflake_core.errors import BuildError
from rayflake_core.layers.tar import WHITEOUT

_SPECIAL = {stat.S_IFIFO: "a fifo", stat.S_IFSOCK: "a socket", stat.S_IFCHR: "a device", stat.S_IFBLK: "a device"}
_FIXES = {
    "pypi": "Name it in the package's `leave-out`.",
    "conda": "Take that package out of `native-packages`.",
    "files": "Take it out of the archive, or have a step unpack what is needed.",
}


def why_no_layer_holds(path: str, mode: int = stat.S_IFREG) -> str | None:
    """In words that follow the path."""
    if f"/{WHITEOUT}" in f"/{path}":
        return f"has a name that starts with `{WHITEOUT}`, which in an image deletes the file of the name after it"
    if kind := _SPECIAL.get(stat.S_IFMT(mode)):
        return f"is {kind}, and a layer holds only files, folders and links"
    return None


def refuse_unheld(path: str, mode: int, owner: str) -> None:
    kind, _, name = owner.partition(":")
    # A step's tar was checked as it was written, and says with such names what the step deleted.
    if kind != "step" and (why := why_no_layer_holds(path, mode)):
        raise BuildError(f"{path}, of {name or kind}, {why}. {_FIXES.get(kind, 'Give it another name.')}")
