"""An example's README, followed as typed."""

import shlex

from support.documented import blocks
from support.podman import PODMAN, RUN_OPTIONS


def follow_readme(cli, example, folder):
    """Runs its first block of commands in `folder`, and returns their output. podman gets what this machine needs."""
    podman = f'podman() {{ command {shlex.join(PODMAN)} "$1" {shlex.join(RUN_OPTIONS)} "${{@:2}}"; }}'
    return cli.shell(f"{podman}\n{blocks(f'examples/{example}/README.md', 'sh')[0]}", folder).stdout
