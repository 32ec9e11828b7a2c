"""Building and pushing with BuildKit and the Dockerfile beside this file."""

import re
import shutil
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.buildkit_programs import built_programs

# Without the collector, which would evict a warm cache where the disk is small.
_CONFIG = """\
[worker.containerd]
enabled = false
[worker.oci]
enabled = true
binary = "runc"
snapshotter = "overlayfs"
networkMode = "host"
gc = false
[registry."{registry}"]
http = true
"""
_ZSTD = "compression=zstd,oci-mediatypes=true"


class BuildKit:
    def __init__(self, site, projects):
        self.site, self._base = site, f"{site.registry}/base:latest"
        self._machine, self._programs = site.folder / "machine", built_programs(projects.tools)
        self._address = f"unix://{self._machine}/socket"
        self._buildctl = [self._programs / "buildctl", f"--addr={self._address}"]
        self._cli, self._cache = projects.rayflake, "cache"
        self._push_base(projects.base)

    def _push_base(self, project):
        self.site.run(self._cli, "build", project, "--no-reuse", "--to", f"docker://{self._base}")

    @contextmanager
    def off_the_history(self, base=None):
        """What is built meanwhile leaves the cache in the registry as it was."""
        usual, self._cache = self._base, "other-cache"
        if base:
            self._base = f"{self.site.registry}/base:other"
            self._push_base(base)
        yield
        self._base, self._cache = usual, "cache"

    @contextmanager
    def memory(self, record, _site):
        """The daemon's."""
        yield
        status = Path(f"/proc/{self._daemon.pid}/status").read_text()
        record("MB of memory", int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6)

    @contextmanager
    def empty_machine(self):
        """Yields a folder for the project. The daemon is running by then, and `start` says how long it took."""
        machine = self._machine
        with ExitStack() as cleanup:
            (machine / "project").mkdir(parents=True)
            cleanup.callback(shutil.rmtree, machine)
            (machine / "config.toml").write_text(_CONFIG.format(registry=self.site.registry))
            daemon = [self._programs / "buildkitd", f"--addr={self._address}", f"--config={machine}/config.toml"]
            daemon += [f"--root={machine}/state", f"--otel-socket-path={machine}/traces"]
            is_up = [*self._buildctl, "debug", "workers"]
            begun = time.monotonic()
            self._daemon = self.site.spawn(cleanup, "buildkitd", ["unshare", "--mount", *daemon], until=is_up)
            self.start = time.monotonic() - begun
            yield machine / "project"

    def build(self, project, tag):
        cache = f"type=registry,ref={self.site.image}:{self._cache}"
        self.site.run(
            *(*self._buildctl, "build", "--progress=plain", "--frontend=dockerfile.v0"),
            *(f"--local=context={project}", f"--local=dockerfile={Path(__file__).parent}"),
            *(f"--opt=build-arg:BASE={self._base}", f"--opt=build-arg:UV_DEFAULT_INDEX={self.site.index}"),
            *(f"--import-cache={cache}", f"--export-cache={cache},mode=max,{_ZSTD}"),
            f"--output=type=image,name={self.site.image}:{tag},push=true,{_ZSTD}",
        )

    def before_new_base(self):
        """Frees all but uv's cache, since nothing else serves on another base."""
        self.site.run(*self._buildctl, "prune", "--filter=type==regular")

    def before_new_wheels(self):
        """Frees the gigabytes that the next build cannot use. The base, the big wheels and uv's cache stay."""
        self.site.run(*self._buildctl, "prune", "--filter=description~=staged|train.py")
