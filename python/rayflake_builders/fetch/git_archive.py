"""Turns a git commit into one file with a stable hash, since a lock holds no hash that Nix can check."""

import tarfile
import tempfile
from pathlib import Path

from rayflake_builders.fetch.git_settings import access_only
from rayflake_core.errors import BuildError, redact
from rayflake_core.programs import run
from rayflake_core.trees import files_under, plain_mode


def _check_out(url: str, commit: str, folder: Path, environment: dict[str, str]) -> None:
    # git reads ~/.config/git/attributes unasked, and before 2.32 it reads ~/.gitconfig whatever it is told.
    git = ["git", "-c", "core.autocrlf=false", "-c", "core.eol=lf", "-c", "core.attributesFile=", "-C", str(folder)]
    steps = (
        ["clone", "--quiet", "--no-checkout", "--", url, "."],
        ["fetch", "--quiet", "--end-of-options", "origin", commit],
        ["checkout", "--quiet", "--detach", commit],
        ["submodule", "--quiet", "update", "--init", "--recursive"],
    )
    for step in steps:
        try:
            run([*git, *step], f"fetch commit {commit} of {url}", env=environment)
        except BuildError as error:
            # The fetch is for a commit on no branch; a server may refuse it when the clone already has the commit.
            if step[0] != "fetch":
                raise BuildError(f"{redact(str(error))}\n`rayflake fetch` tries with your own credentials.") from None


def write_archive(url: str, commit: str, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(target, "w", format=tarfile.GNU_FORMAT) as tar:
        folder = Path(scratch, "source")
        folder.mkdir()
        _check_out(url, commit, folder, access_only(url, Path(scratch)))
        for file in files_under(folder):
            name = file.relative_to(folder)
            if ".git" in name.parts:
                continue
            member = tarfile.TarInfo(f"source/{name}")
            member.mtime = 315532800
            if file.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, str(file.readlink())
                tar.addfile(member)
            else:
                member.size, member.mode = file.stat().st_size, plain_mode(file.stat().st_mode)
                with file.open("rb") as content:
                    tar.addfile(member, content)
