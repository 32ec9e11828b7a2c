"""The version of a project that takes it from git, whose history the sandbox lacks."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from rayflake_core.errors import UserError

# What `git describe` gives for a tag that ends in a version, in any spelling that PEP 440 allows.
_TAGGED = re.compile(
    r"(?:(?:[\w-]+-)?|.*-)v?(?P<release>\d+(?:\.\d+)*)"
    r"(?:[-_.]?(?P<kind>a|alpha|b|beta|c|rc|pre|preview)[-_.]?(?P<pre>\d*))?"
    r"(?:(?:-(?=\d)|[-_.]?(?:post|rev|r)[-_.]?)(?P<post>\d*))?(?:[-_.]?dev[-_.]?(?P<dev>\d*))?"
    r"(?:\+(?P<local>[a-z\d]+(?:\.[a-z\d]+)*))?-(?P<distance>\d+)-(?P<commit>g[0-9a-f]+)"
)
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


def _version_after(tag: re.Match[str]) -> str:
    version, distance = tag["release"], int(tag["distance"])
    if kind := tag["kind"]:
        version += f"{kind[0] if kind[0] in 'ab' else 'rc'}{tag['pre'] or 0}"
    if tag["post"] is not None:
        version += f".post{tag['post'] or 0}"
    if tag["dev"] is not None:
        version += f".dev{int(tag['dev'] or 0) + distance}"
    elif distance:
        version = re.sub(r"\d+$", lambda last: f"{int(last[0]) + 1}.dev{distance}", version)
    local = ".".join(filter(None, [tag["local"], tag["commit"] if distance else None]))
    return f"{version}+{local}" if local else version


def version_from_git(folder: Path) -> GitVersion:
    """As setuptools-scm counts by default, but with no date for uncommitted changes: it would move the digest."""
    described = _asked(folder, "describe", "--tags", "--long", "--abbrev=9", "--match=*[0-9]*")
    if found := _TAGGED.fullmatch(described.lower()):
        return GitVersion(_version_after(found), "")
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
