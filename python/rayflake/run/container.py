"""The engine's command line for one container."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from rayflake.run.additions import Mount, Port
from rayflake_node.generated_modules import WORKSPACE


@dataclass(frozen=True)
class Container:
    project: Path
    command: list[str]
    ports: list[Port] = field(default_factory=list)
    volumes: list[Mount] = field(default_factory=list)
    # NAME=VALUE, or NAME for one of the caller's.
    variables: list[str] = field(default_factory=list)
    # These reach the engine through its environment alone, since anyone can read a command line.
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    has_network: bool = True
    # Otherwise /workspace is the image's own.
    mounts_project: bool = True

    def _starting_folder(self) -> PurePosixPath:
        here = Path.cwd()
        return PurePosixPath(WORKSPACE, here.relative_to(self.project) if here.is_relative_to(self.project) else "")

    def make_mount_points(self) -> None:
        """An engine would leave them in the project as root's."""
        for volume in self.volumes if self.mounts_project else ():
            if (target := PurePosixPath(volume.target)).is_relative_to(WORKSPACE):
                point = self.project / target.relative_to(WORKSPACE)
                if not os.path.lexists(point):
                    point.parent.mkdir(parents=True, exist_ok=True)
                    point.mkdir() if volume.source.is_dir() else point.touch()

    def arguments(self, image: str, options: Sequence[str]) -> list[str]:
        """What follows `run`. The user's variables win over those of `options`."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        project = [Mount(self.project, WORKSPACE)] if self.mounts_project else []
        return [
            *("--rm", "--pull=never", "--interactive", "--log-driver=none"),
            # A terminal joins the two outputs and changes line ends, so a pipe or a file must not get one.
            *(["--tty"] if all(map(os.isatty, (0, 1, 2))) else []),
            # As on the host. It is a limit, and takes nothing until it is used.
            f"--shm-size={memory // 2}",
            # Under SELinux the other way is to relabel the user's files.
            "--security-opt=label=disable",
            *options,
            *(mount.option for mount in [*project, *self.volumes]),
            f"--workdir={self._starting_folder()}",
            *(f"--publish={port}" for port in self.ports),
            *([] if self.has_network else ["--network=none"]),
            *(f"--env={variable}" for variable in [*self.variables, *self.secrets]),
            # A first process ignores signals that it has no handler for. tini sends them to the command's group.
            *("--entrypoint=/usr/bin/tini", image, "-g", "--", *self.command),
        ]
