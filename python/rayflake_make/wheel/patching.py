"""How a project's patches are applied, to source packages and to installed wheels alike."""

import subprocess
from collections.abc import Mapping, Sequence

from rayflake_core.errors import BuildError
from rayflake_core.layers.sources import entries_in
from rayflake_core.layers.tar import Entry
from rayflake_make.host import command_for
from rayflake_make.recipe import Supplies
from rayflake_make.spill import Spill, write_tree

PATCH = "program:patch"
# The patch's file follows.
PATCH_OPTIONS = ("-p1", "--batch", "--forward", "--no-backup-if-mismatch", "--input")


def patched(
    entries: Mapping[str, Entry], folder: str, package: str, patches: Sequence[str], supplies: Supplies, spill: Spill
) -> dict[str, Entry]:
    """The patches' paths start at `folder`."""
    write_tree(entries, root := spill.new_path())
    for name in patches:
        command = [
            *command_for(supplies.path(PATCH) / "bin/patch"),
            *PATCH_OPTIONS,
            str(supplies.path(f"patch:{name}")),
        ]
        result = subprocess.run(command, cwd=f"{root}{folder}", env={}, capture_output=True)
        if result.returncode:
            raise BuildError(
                f"{name} does not apply to {package}. Renew the patch; its paths start below site-packages, as "
                f"a/ray/scripts/scripts.py does.\n{(result.stdout + result.stderr).decode(errors='replace').strip()}"
            )
    return entries_in(root, "/")
