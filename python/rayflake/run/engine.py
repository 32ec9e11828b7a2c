"""podman or Docker: finding one, and its store of images."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from resource import RLIMIT_NOFILE, RLIMIT_NPROC, getrlimit
from typing import Any

from rayflake.programs import output_of
from rayflake.registry.reference import parse_reference
from rayflake_core.errors import UserError


class Engine(ABC):
    program: str
    _driver_template: str
    _how_to_get_overlay: str

    @property
    @abstractmethod
    def is_rootless(self) -> bool:
        """Whether root in a container is the user outside."""

    @abstractmethod
    def own_options(self) -> list[str]:
        """For `run`, where the engines' defaults differ."""

    @abstractmethod
    def load(self, oci: Path, name: str, skopeo: Callable[[], Path]) -> None: ...

    def pull(self, reference: str) -> None:
        """With the engine's own logins and layers. A digest that it has needs no registry."""
        quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "capture_output": True}
        if "@" in reference and not subprocess.run([self.program, "image", "inspect", reference], **quiet).returncode:
            return
        self.check_storage()
        location = parse_reference(reference)
        # Docker takes plain HTTP on loopback by itself.
        plain = ["--tls-verify=false"] if self.program == "podman" and location and location.is_on_loopback else []
        command = [self.program, "pull", *plain, reference]
        if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.__stderr__).returncode:
            raise UserError(
                f"{self.program} could not pull {reference}. Check the name, and that `{self.program} login` has "
                "been run for its registry."
            )

    def ask(self, *arguments: str) -> str:
        failure = f"`{self.program} {arguments[0]}` failed. Mend what it names, or choose another --engine."
        return output_of(self.program, *arguments, failure=failure).decode()

    def check_storage(self) -> None:
        """vfs can be the default, as it is of rootless podman on a plain Debian 12."""
        if self.ask("info", f"--format={self._driver_template}").strip() == "vfs":
            raise UserError(
                f"{self.program} stores images with vfs, which copies an image once for each of its layers, and would "
                f"fill the disk. {self._how_to_get_overlay}"
            )

    def images_in(self, repository: str) -> list[str]:
        # podman lists all the names of an image of which one fits.
        names = self.ask("images", "--format={{.Repository}}:{{.Tag}}", f"--filter=reference={repository}").split()
        return sorted({name for name in names if name.startswith(f"{repository}:") and not name.endswith(":<none>")})

    def remove(self, name: str) -> bool:
        """False while a container uses it. An image that has another name too loses only this one."""
        command = [self.program, "rmi", name]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0

    def _not_loaded(self, said: bytes) -> UserError:
        words = said.decode(errors="replace").strip()[-2000:]
        return UserError(f"the image is built, but {self.program} could not load it:\n{words}")


class Podman(Engine):
    program = "podman"
    _driver_template = "{{.Store.GraphDriverName}}"
    _how_to_get_overlay = (
        "Run `podman system reset`, which deletes all your images, containers and volumes. Then put "
        '`driver = "overlay"` under [storage] in ~/.config/containers/storage.conf.'
    )

    @property
    def is_rootless(self) -> bool:
        return os.geteuid() != 0

    def own_options(self) -> list[str]:
        if sys.platform != "linux":
            # The container runs in a virtual machine, whose limits are not this one's.
            return ["--detach-keys=", "--pids-limit=-1"]
        # podman's default limits may be above the caller's, or its own, and it may lack the right to raise them.
        limits = {"nofile": getrlimit(RLIMIT_NOFILE)[1], "nproc": getrlimit(RLIMIT_NPROC)[1]}
        limits["nproc"] = min(limits["nproc"], int(Path("/proc/sys/kernel/pid_max").read_text()))
        ulimits = [f"--ulimit={name}={most}:{most}" for name, most in limits.items() if most > 0]
        # Ray outgrows the default of 2048 threads. Rootless on cgroup v1 there is none, and the flag draws a warning.
        limits_threads = not self.is_rootless or Path("/sys/fs/cgroup/cgroup.controllers").exists()
        return ["--detach-keys=", *ulimits, *["--pids-limit=-1"] * limits_threads]

    def load(self, oci: Path, name: str, skopeo: Callable[[], Path]) -> None:
        """podman reads the layout itself: only it knows its store, and may enter its user namespace everywhere."""
        # podman 4 names the image after the path, so the path is the repository's name.
        path = name.removeprefix("localhost/").partition(":")[0]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, path).parent.mkdir(parents=True)
            Path(scratch, path).symlink_to(oci)
            command = [self.program, "pull", "--quiet", f"oci:{path}"]
            pulled = subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True)
        if pulled.returncode:
            raise self._not_loaded(pulled.stderr)
        self.ask("tag", pulled.stdout.split()[-1].decode(), name)


class Docker(Engine):
    program = "docker"
    _driver_template = "{{.Driver}}"
    _how_to_get_overlay = 'Set "storage-driver" to "overlay2" in its daemon.json, and restart it.'

    @cached_property
    def info(self) -> dict[str, Any]:
        info: dict[str, Any] = json.loads(self.ask("info", "--format={{json .}}"))
        return info

    @property
    def is_rootless(self) -> bool:
        return "name=rootless" in (self.info.get("SecurityOptions") or [])

    def own_options(self) -> list[str]:
        # It must have some, and its own Ctrl-P is a shell's key for the last command.
        return ["--detach-keys=ctrl-^,ctrl-^"]

    def load(self, oci: Path, name: str, skopeo: Callable[[], Path]) -> None:
        """Through the client, which knows the user's context. skopeo alone would look for the default socket."""
        # From inside the layout, since skopeo would take a colon in its path for the start of a tag.
        write = [str(skopeo()), "--insecure-policy", "copy", "--quiet", "oci:.", f"docker-archive:/dev/stdout:{name}"]
        with tempfile.TemporaryFile() as said:
            with subprocess.Popen(
                write, cwd=oci, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=said
            ) as writer:
                loaded = subprocess.run(
                    [self.program, "load", "--quiet"], stdin=writer.stdout, stdout=said, stderr=said
                )
            if writer.returncode or loaded.returncode:
                said.seek(0)
                raise self._not_loaded(said.read())


ENGINES: dict[str, type[Podman | Docker]] = {"podman": Podman, "docker": Docker}


def installed_engines() -> list[Engine]:
    return [engine() for program, engine in ENGINES.items() if shutil.which(program)]


def choose_engine(asked: str | None) -> Engine:
    for engine in installed_engines():
        if asked in (None, engine.program):
            return engine
    if asked:
        raise UserError(f"{asked} is not on PATH. Install it, or leave --engine out.")
    raise UserError("neither podman nor docker is on PATH. Install one, as with `apt install podman`.")
