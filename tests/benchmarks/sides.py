"""The two ways to build a project and push it. Each starts with nothing built."""

import os
import shutil
from pathlib import Path

from pip._internal.models.index import PyPI

HERE = Path(__file__).parent


class Rayflake:
    def __init__(self, site, projects, cleanup):
        self.site, self._cli = site, projects.rayflake
        self._store = site.folder / "nix"
        self._store.mkdir()
        cleanup.callback(shutil.rmtree, self._store)

    def cold_build(self, project, tag):
        self.build(project, tag)

    def build(self, project, tag):
        self.run(self._cli, "build", project, "--to", f"docker://{self.site.registry}/image:{tag}")

    def run(self, *command):
        # The mirror lacks only the seed's two wheels.
        settings = {"PIP_INDEX_URL": self.site.index, "PIP_EXTRA_INDEX_URL": PyPI.simple_url}
        settings["XDG_STATE_HOME"] = str(self.site.folder / "state")
        with_own_store = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /nix && exec "$@"', self._store]
        return self.site.run(*with_own_store, *command, env=os.environ | settings)

    def tidy(self, new_blobs):
        """Its changes are too small to need it."""


class Dockerfile:
    def __init__(self, site, projects, cleanup):
        self.site, self._base = site, f"{site.registry}/image:base"
        site.run(projects.rayflake, "build", projects.base, "--to", f"docker://{self._base}")

        folder = site.folder / "docker"
        self._docker = ["/usr/bin/docker", f"--host=unix://{folder}.sock"]
        cleanup.callback(shutil.rmtree, folder)
        (site.folder / "daemon.json").write_text("{}")
        daemon = [
            *("dockerd", self._docker[1], f"--config-file={site.folder}/daemon.json", f"--pidfile={folder}.pid"),
            *(f"--data-root={folder}", f"--exec-root={folder}/run", "--iptables=false", "--bridge=none"),
        ]
        site.spawn(cleanup, ["unshare", "--mount", *daemon], until=[*self._docker, "info"])

    def cold_build(self, project, tag):
        self.site.run(*self._docker, "pull", self._base)
        self.build(project, tag)

    def build(self, project, tag):
        self._build_and_push("Dockerfile", project, tag, BASE=self._base)

    def short_cut(self, change, stock_tag):
        base = f"{self.site.registry}/image:{stock_tag}"
        self._build_and_push("Dockerfile.shortcut", change.folder, "short", BASE=base, REQUIREMENT=change.requirement)

    def _build_and_push(self, file, project, tag, **arguments):
        image = f"{self.site.registry}/image:{tag}"
        arguments["UV_DEFAULT_INDEX"] = self.site.index
        options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        options += ["--network=host", f"--file={HERE / file}", f"--tag={image}"]
        self.site.run(*self._docker, "build", *options, project, env=os.environ | {"DOCKER_BUILDKIT": "1"})
        self.site.run(*self._docker, "push", image)

    def tidy(self, new_blobs):
        """Each change leaves 10 GB that no later build can use. uv's cache stays."""
        self.site.run(*self._docker, "rmi", f"{self.site.registry}/image:changed")
        self.site.run(*self._docker, "builder", "prune", "--force", "--filter=type=regular")
        self.site.forget(blob for blob, size in new_blobs.items() if size > 2**30)
