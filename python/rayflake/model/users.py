"""The user that an image runs as."""

import re
from dataclasses import dataclass

from rayflake.data import table

_USERS = table("users")

DEFAULT_USER: str = _USERS["default"]
FORMS = f"{', '.join(_USERS['named'])}, or numbers as UID or UID:GID"


@dataclass(frozen=True)
class User:
    uid: int
    # None leaves it to the container runtime, which takes the group from /etc/passwd, or else 0.
    gid: int | None

    @property
    def ids(self) -> str:
        """UID[:GID]"""
        return f"{self.uid}" + ("" if self.gid is None else f":{self.gid}")

    @property
    def home(self) -> str:
        return str(_USERS["named"]["root" if self.uid == 0 else DEFAULT_USER]["home"])


def parse_user(text: str) -> User | None:
    """Takes what the `user` setting takes. None for anything else."""
    ids = _USERS["named"][text]["ids"] if text in _USERS["named"] else text
    found = re.fullmatch(r"([0-9]{1,10})(?::([0-9]{1,10}))?", ids)
    # Runtimes and Kubernetes hold an id in 31 bits.
    if not found or any(int(number) >= 2**31 for number in found.groups("0")):
        return None
    return User(int(found[1]), None if found[2] is None else int(found[2]))


def default_user() -> User:
    uid, gid = _USERS["named"][DEFAULT_USER]["ids"].split(":")
    return User(int(uid), int(gid))
