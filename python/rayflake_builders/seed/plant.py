"""Puts the seed in the store. It runs on the host's Python, with nothing but pip."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from rayflake_core.errors import BuildError, redact, report_faults
from rayflake_core.programs import run

SEED_FILE = Path(__file__).parents[3] / "nix/seed/seed.json"


def download_many(artifacts: list[dict[str, Any]], fetcher: str, folder: Path, *, keep: bool) -> None:
    """Runs the downloader in a Python that sees the locked pip and none of the host's packages."""
    spec = {"libraries": [fetcher], "artifacts": artifacts, "keep": keep, "subject": "the downloads"}
    command = [
        sys.executable,
        "-IBS",
        str(Path(__file__).parents[1] / "run.py"),
        "rayflake_builders.fetch.download_many",
    ]
    environment = {name: value for name, value in os.environ.items() if name != "specPath"} | {"out": str(folder)}
    if subprocess.run(command, input=json.dumps(spec), text=True, env=environment).returncode:
        # The downloader has said why.
        raise SystemExit(1)


def unpack_fetcher(wheels: list[dict[str, str]], target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text("".join("{name}=={version} --hash=sha256:{sha256}\n".format(**w) for w in wheels))
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--require-hashes", "--no-deps"]
        command += ["--only-binary=:all:", "--platform=manylinux2014_x86_64", "--python-version=3.13"]
        try:
            run([*command, "--dest", scratch, "--requirement", requirements], "download pip and py-rattler")
        except BuildError as error:
            raise BuildError(f"{redact(str(error))}\nCheck pip's index settings, and run ./bootstrap again.") from None
        for wheel in Path(scratch).glob("*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(target)


def unpack_builder(packages: list[dict[str, str]], fetcher: Path, target: Path) -> None:
    sys.path.insert(0, str(fetcher))
    from rattler.package_streaming import extract, extract_tar_bz2

    with tempfile.TemporaryDirectory() as scratch:
        artifacts = [package | {"kind": "conda", "storeName": package["file"]} for package in packages]
        download_many(artifacts, str(fetcher), Path(scratch), keep=True)
        for index, package in enumerate(packages):
            archive = Path(scratch, str(index), package["file"])
            unpacked = archive.with_name("unpacked")
            (extract if archive.suffix == ".conda" else extract_tar_bz2)(archive, unpacked)
            unused = shutil.ignore_patterns("info", "__pycache__", "locale", "include", "share", "*.a")
            shutil.copytree(unpacked, target, symlinks=True, ignore=unused, dirs_exist_ok=True)


def add_to_store(folder: Path) -> str:
    added = run(["nix-store", "--add-fixed", "--recursive", "sha256", folder], "add the seed to the store")
    return added.decode().strip()


def _plant(seed: dict[str, Any]) -> None:
    print("bootstrap: putting the seed (Python, glibc, pip and py-rattler) in the Nix store", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {part: Path(scratch, seed[part]["name"]) for part in ("fetcher", "builder")}
        unpack_fetcher(seed["fetcher"]["artifacts"], folders["fetcher"])
        unpack_builder(seed["builder"]["artifacts"], folders["fetcher"], folders["builder"])
        for part, folder in folders.items():
            if add_to_store(folder) != seed[part]["path"]:
                raise BuildError(f"the seed's {part} differs from its hash in {SEED_FILE}. Restore that file.")


def ensure_seed() -> None:
    seed = json.loads(SEED_FILE.read_bytes())
    paths = [seed[part]["path"] for part in ("builder", "fetcher")]
    missing = run(["nix-store", "--check-validity", "--print-invalid", *paths], "reach the Nix store")
    if missing:
        _plant(seed)
    roots = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "rayflake/roots")
    roots.mkdir(parents=True, exist_ok=True)
    for path in paths:
        root = roots / Path(path).name
        if missing or not root.is_symlink():
            run(["nix-store", "--realise", path, "--indirect", "--add-root", root], "keep the seed")


if __name__ == "__main__":
    sys.exit(report_faults(ensure_seed, "the seed"))
