"""The version of a project that takes it from git, whose history the sandbox lacks."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from rayflake_core.errors import UserError

_TAGGED = re.compile(r"(?:.*-)?v?(\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post)\d+)?)-(\d+)-(g[0-9a-f]+)")
_NOTHING_THERE = re.compile(
    "not a git repository|No names found|No tags can describe|Not a valid object|unknown revision"
)


class GitVersion(NamedTuple):
    # None leaves it to the backend, which may have a fallback.
    version: str | None
    # Why it may not be the real one, with the fix.
    doubt: str


def _asked(folder: Path, *question: str) -> str:
    """Empty outside a repository, and with no tag or commit."""
    if not shutil.which("git"):
        return ""
    variables = os.environ | {"LC_ALL": "C"}
    result = subprocess.run(
        ["git", *question], cwd=folder, env=variables, capture_output=True, stdin=subprocess.DEVNULL
    )
    said = " ".join(os.fsdecode(result.stderr).split())
    if result.returncode and not _NOTHING_THERE.search(said):
        raise UserError(f"the version of {folder} may come from its tags, and git will not read them: {said}")
    return "" if result.returncode else os.fsdecode(result.stdout).strip()


def version_from_git(folder: Path) -> GitVersion:
    """As setuptools-scm counts by default, but with no date for uncommitted changes: it would move the digest."""
    described = _asked(folder, "describe", "--tags", "--long", "--abbrev=9", "--match=*[0-9]*")
    if found := _TAGGED.fullmatch(described):
        tag, distance, commit = found.groups()
        following = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), tag)
        return GitVersion(tag if distance == "0" else f"{following}.dev{distance}+{commit}", "")
    if not (distance := _asked(folder, "rev-list", "--count", "HEAD")):
        return GitVersion(
            None, "it takes that from git, and there is no commit here. Build from a clone with its tags."
        )
    is_shallow, commit = _asked(folder, "rev-parse", "--is-shallow-repository", "HEAD").split()
    fetch = "git fetch --tags" + " --unshallow" * (is_shallow == "true")
    return GitVersion(
        f"0.1.dev{distance}+g{commit[:9]}",
        f"it takes that from git's tags, and this clone has none with a version. Run `{fetch}`, or tag a commit.",
    )
