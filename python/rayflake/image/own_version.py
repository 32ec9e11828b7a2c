"""The version of a project that takes it from git, whose history the sandbox lacks."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from rayflake_core.errors import UserError


def _described(folder: Path) -> str:
    """Empty outside a repository, and with no tag."""
    if not shutil.which("git"):
        return ""
    command = ["git", "describe", "--tags", "--long", "--abbrev=9", "--match=*[0-9]*"]
    variables = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, stdin=subprocess.DEVNULL)
    said = " ".join(os.fsdecode(result.stderr).split())
    if result.returncode and not re.search("not a git repository|No names found|No tags can describe", said):
        raise UserError(f"the version of {folder} may come from its tags, and git will not read them: {said}")
    return os.fsdecode(result.stdout)


def version_from_git(folder: Path) -> str:
    """As setuptools-scm counts by default, but with no date for uncommitted changes: it would move the digest."""
    said = _described(folder)
    if not (found := re.fullmatch(r"(?:.*-)?v?(\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post)\d+)?)-(\d+)-(g[0-9a-f]+)\n", said)):
        return "0.0.0"
    tag, distance, commit = found.groups()
    following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), tag)
    return tag if distance == "0" else f"{following}.dev{distance}+{commit}"
