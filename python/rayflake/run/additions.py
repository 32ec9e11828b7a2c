"""The ports, volumes and variables that a user asks for, and how an engine is told of them."""

import csv
import io
import ipaddress
import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from rayflake_core.errors import UserError
from rayflake_node.generated_modules import WORKSPACE

LOOPBACK = "127.0.0.1"

_ENGINES_OPTION = "(r[ow]|[zZUO]|cached|consistent|delegated|nocopy|r?(private|shared|slave))"
_PORT = re.compile(r"(?:(?:(?P<address>[0-9.]+|\[[0-9a-fA-F:.]+\]):)?(?P<outer>[0-9]{1,5}):)?(?P<inner>[0-9]{1,5})")


@dataclass(frozen=True)
class Port:
    outer: int
    inner: int
    address: str = LOOPBACK

    def __str__(self) -> str:
        return f"{self.address}:{self.outer}:{self.inner}"


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    read_only: bool = False

    @property
    def option(self) -> str:
        """Both engines read this as CSV, so a path may hold any sign."""
        fields = ["type=bind", f"source={self.source}", f"target={self.target}", *["readonly"] * self.read_only]
        line = io.StringIO()
        csv.writer(line).writerow(fields)
        return "--mount=" + line.getvalue().removesuffix("\r\n")


def _is_address(text: str) -> bool:
    try:
        return ipaddress.ip_address(text.strip("[]")).version == (6 if text.startswith("[") else 4)
    except ValueError:
        return False


def parse_port(text: str) -> Port:
    if found := _PORT.fullmatch(text):
        port = Port(int(found["outer"] or found["inner"]), int(found["inner"]), found["address"] or LOOPBACK)
        if _is_address(port.address) and all(0 < number < 2**16 for number in (port.outer, port.inner)):
            return port
    raise UserError(
        f"--publish {text!r} is not valid. Write PORT, HOST_PORT:PORT or ADDRESS:HOST_PORT:PORT, "
        "with ports from 1 to 65535."
    )


def parse_volume(text: str) -> Mount:
    paths = re.sub(r":r[ow]\Z", "", text)
    if re.search(rf":{_ENGINES_OPTION}(,{_ENGINES_OPTION})*\Z", paths):
        raise UserError(f"--volume {text!r}: of an engine's options only `:ro` is taken. Leave the others out.")
    # The last `:/` divides them, so a name may hold a colon.
    source, divider, target = paths.rpartition(":/")
    if not (source if divider else paths):
        raise UserError(
            f"--volume {text!r} names no folder. Write PATH, or PATH:/TARGET, and `:ro` if it is read-only."
        )
    path = Path(os.path.expanduser(source if divider else paths))  # noqa: PTH111 - Path's raises on an unknown user
    if not os.path.exists(path):  # noqa: PTH110 - and this on a name that is too long
        hint = " A target starts with a slash." if ":" in paths and not divider else ""
        raise UserError(f"--volume {text!r}: {path} does not exist. Make it, or mend the path.{hint}")
    target = posixpath.normpath("/" + (target if divider else str(path.absolute())).lstrip("/"))
    if target in ("/", WORKSPACE):
        raise UserError(f"--volume {text!r} would hide the project at {WORKSPACE}. Choose another target, as in /data.")
    return Mount(path.resolve(), target, read_only=text.endswith(":ro"))


def parse_variable(text: str) -> str:
    """NAME alone stays so: the engine takes its value from the environment, and no command line shows it."""
    name, has_value, _ = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", name):
        raise UserError(f"--env: {name!r} is no variable's name. Write NAME=VALUE, or NAME to pass your own on.")
    if not has_value and name not in os.environ:
        raise UserError(f"--env {name}: that variable is not set here. Export it, or write {name}=VALUE.")
    return text
