"""What a layer cannot hold. It is an error, since the image would differ from what was put into it."""

import stat

from rayflake_core.layers.tar import WHITEOUT

_SPECIAL = {stat.S_IFIFO: "a fifo", stat.S_IFSOCK: "a socket", stat.S_IFCHR: "a device", stat.S_IFBLK: "a device"}


def why_no_layer_holds(path: str, mode: int = stat.S_IFREG) -> str | None:
    """In words that follow the path."""
    if f"/{WHITEOUT}" in f"/{path}":
        return f"has a name that starts with `{WHITEOUT}`, which in an image deletes the file of the name after it"
    if kind := _SPECIAL.get(stat.S_IFMT(mode)):
        return f"is {kind}, and a layer holds only files, folders and links"
    return None
