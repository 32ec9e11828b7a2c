"""Building and pushing with rayflake."""

import os
import re
import shutil
from contextlib import contextmanager, nullcontext

# The user's mirrors and folders would bring in what an empty machine lacks.
_USERS_SETTING = re.compile("(PIP|UV|XDG|CONDA)_.*|PYTHONPATH|NIX_REMOTE|.*_PROXY", re.IGNORECASE)


class Rayflake:
    # The seconds that its daemon took to start.
    start = 0

    def __init__(self, site, projects):
        self.site, self._cli = site, projects.rayflake
        self._machine = site.folder / "machine"

    @contextmanager
    def empty_machine(self):
        """Yields a folder for the project. All that builds leave behind goes with the machine."""
        for name in ("nix", "home", "tmp", "project"):
            (self._machine / name).mkdir(parents=True)
        try:
            yield self._machine / "project"
        finally:
            shutil.rmtree(self._machine)

    def build(self, project, tag):
        self.run(
            "time",
            f"--output={self._machine}/memory",
            "--format=%M",
            self._cli,
            "build",
            project,
            "--to",
            f"docker://{self.site.image}:{tag}",
        )

    def run(self, *command):
        variables = {name: value for name, value in os.environ.items() if not _USERS_SETTING.fullmatch(name)}
        variables |= {"HOME": str(self._machine / "home"), "TMPDIR": str(self._machine / "tmp")}
        variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        variables |= {"PIP_INDEX_URL": self.site.index, "CONDA_CHANNEL_ALIAS": self.site.mirror}
        with_own_store = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /nix && exec "$@"']
        return self.site.run(*with_own_store, self._machine / "nix", *command, env=variables)

    @contextmanager
    def memory(self, record, _site):
        yield
        record("MB of memory", int((self._machine / "memory").read_text()) * 1024 / 1e6)

    def off_the_history(self, base=None):
        return nullcontext()

    def before_new_base(self):
        pass

    def before_new_wheels(self):
        """What they supersede is too small to need removing."""
