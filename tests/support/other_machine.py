"""Another user's machine, in a private mount namespace: a Nix daemon, build users, and a user who is not root."""

import os
import shutil
from pathlib import Path

from support.nix import ROOT, copy_of
from support.process import run

_SCRIPT = Path(__file__).with_name("other_machine.sh")


def unpack_newer_nix(folder, suite):
    """Unpacks Nix and its libraries from a later Debian suite, and returns a folder of commands that run it."""
    archive = run(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"
    ).stdout.split()[0]
    for name in ("lists/partial", "cache/archives/partial", "root", "bin"):
        (folder / name).mkdir(parents=True)
    (folder / "sources.list").write_text(
        f"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {archive} {suite} main\n"
    )
    (folder / "status").touch()
    settings = {
        "Dir::Etc::SourceList": "sources.list",
        "Dir::Etc::SourceParts": "none",
        "Dir::State::Lists": "lists",
        "Dir::State::Status": "status",
        "Dir::Cache": "cache",
    }
    apt = [
        "apt-get",
        "-qq",
        "-oAPT::Sandbox::User=root",
        *(f"-o{key}={folder / name}" for key, name in settings.items()),
    ]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", "nix-bin")
    for package in (folder / "cache/archives").glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder / "root")
    shutil.rmtree(folder / "cache")

    libraries = folder / "root/usr/lib/x86_64-linux-gnu"
    path = ":".join(
        sorted({str(library.parent) for library in libraries.parent.rglob("libnix*.so*")} | {str(libraries)})
    )
    nix = folder / "root/usr/bin/nix"
    run("patchelf", "--force-rpath", "--set-rpath", path, nix)
    run("patchelf", "--set-interpreter", libraries / "ld-linux-x86-64.so.2", nix)
    for name in ("nix", "nix-build", "nix-daemon", "nix-instantiate", "nix-store"):
        (folder / "bin" / name).symlink_to(nix)
    return folder / "bin"


def run_as_another_user(folder, script, *, python, empty_store, nix_commands="/usr/bin"):
    """Runs `script` in /mnt/home, which is `folder`/home, with the flake at /mnt/flake and `rayflake` at hand."""
    copy_of(ROOT, folder / "flake")
    variables = {
        "PATH": f"{nix_commands}:/usr/sbin:/usr/bin",
        "FOLDER": str(folder),
        "CLI_PYTHON": str(python),
        "EMPTY_STORE": "yes" if empty_store else "",
    }
    inherited = {name: value for name, value in os.environ.items() if "PYTHON" not in name and "XDG" not in name}
    namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    return run(*namespaces, "bash", _SCRIPT, script, env=inherited | variables, timeout=3600)
