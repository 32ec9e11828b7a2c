"""Who a container runs as, so that what it writes belongs to the user."""

import os
from dataclasses import dataclass
from pathlib import Path

from rayflake.files import write_atomically
from rayflake.flake import FLAKE
from rayflake.model.users import DEFAULT_USER
from rayflake.run.additions import Mount
from rayflake.run.engine import Engine

# Every image has it, open to any id.
_HOME = f"/home/{DEFAULT_USER}"
_IMAGES_ETC = FLAKE / "python/rayflake_make/data/rootfs/common/etc"


@dataclass(frozen=True)
class Identity:
    uid: int
    gid: int
    other_groups: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return DEFAULT_USER if self.uid else "root"

    @property
    def options(self) -> list[str]:
        groups = [f"--group-add={group}" for group in self.other_groups]
        return [f"--user={self.uid}:{self.gid}", *groups, f"--env=HOME={_HOME}", f"--env=USER={self.name}"]

    def account_mounts(self, folder: Path) -> list[Mount]:
        """The image's /etc/passwd and /etc/group, with names for these ids. They are written to `folder`."""
        users, groups = ((_IMAGES_ETC / name).read_text().splitlines() for name in ("passwd", "group"))
        users = [line for line in users if line.split(":")[0] != self.name and line.split(":")[2] != str(self.uid)]
        users.append(f"{self.name}:x:{self.uid}:{self.gid}:{self.name}:{_HOME}:/bin/bash")
        unnamed = {self.gid, *self.other_groups} - {int(line.split(":")[2]) for line in groups}
        groups += [f"group{gid}:x:{gid}:" for gid in sorted(unnamed)]
        mounts = []
        for name, lines in (("passwd", users), ("group", groups)):
            file, content = folder / f"{name}-{self.uid}", "".join(f"{line}\n" for line in lines).encode()
            if not (file.exists() and file.read_bytes() == content):
                write_atomically(file, content)
                file.chmod(0o644)
            mounts.append(Mount(file, f"/etc/{name}", read_only=True))
        return mounts


def identity_for(engine: Engine, project: Path) -> Identity:
    if engine.is_rootless:
        # podman's keep-id could give the user's own id, but may copy the whole image to do so.
        return Identity(0, 0)
    if os.geteuid() == 0:
        # Under sudo, the user is whoever owns the project.
        return Identity(project.stat().st_uid, project.stat().st_gid)
    return Identity(os.geteuid(), os.getegid(), tuple(sorted(set(os.getgroups()) - {os.getegid()})))
