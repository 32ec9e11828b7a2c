"""The folder that stands in for the package index and for conda-forge. mirror_server.py serves it."""

import json
import re
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from rayflake_builders.seed.plant import SEED_FILE, download_many
from rayflake_core.names import normalize_name
from support.process import run

_STORE = Path("/nix/store")


def _download_seed(folder):
    """The store has the seed only unpacked, and an empty machine downloads its archives."""
    seed = json.loads(SEED_FILE.read_bytes())
    wheels = ["{name}=={version}".format(**wheel) for wheel in seed["fetcher"]["artifacts"]]
    target = ["--only-binary=:all:", "--platform=manylinux2014_x86_64", "--python-version=3.13"]
    run(sys.executable, "-m", "pip", "download", "--no-deps", *target, "--dest", folder, *wheels)
    packages = [each for each in seed["builder"]["artifacts"] if not any(_STORE.glob(f"*-{each['file']}"))]
    with tempfile.TemporaryDirectory() as scratch:
        artifacts = [each | {"kind": "conda", "storeName": each["file"]} for each in packages]
        download_many(artifacts, seed["fetcher"]["path"], Path(scratch), keep=False)


def _write_metadata(wheel):
    """As a real index has it. Without it, uv would download a wheel twice."""
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                Path(f"{wheel}.metadata").write_bytes(archive.read(name))


class Mirror:
    def __init__(self, folder, downloads):
        """Links to the `downloads`, which are paths by name, and to the seed's packages in this machine's store."""
        shutil.rmtree(folder, ignore_errors=True)
        self.folder, self._files = folder, {}
        _download_seed(folder / "seed")
        stored = {file.name[33:]: file for file in _STORE.glob("*.conda")} | {
            name: Path(downloads[name]) for name in downloads
        }
        for name, file in (stored | {file.name: file for file in (folder / "seed").iterdir()}).items():
            if name.endswith((".conda", ".tar.bz2")):
                for subdir in ("linux-64", "noarch"):
                    self._link(folder / "conda-forge" / subdir / name, file)
            elif found := re.fullmatch(r"([\w.-]+?)-\d.*\.(whl|tar\.gz)", name):
                self._link(folder / "simple" / normalize_name(found[1]) / name, file)
                if found[2] == "whl" and zipfile.is_zipfile(file):
                    _write_metadata(self._files[name])
        for project in (folder / "simple").iterdir():
            self._write_page(project)

    def file(self, name):
        assert name in self._files, f"no build downloads {name}"
        return self._files[name]

    def _link(self, link, file):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
        self._files[link.name] = link

    def _write_page(self, project):
        links = []
        for file in sorted(file for file in project.iterdir() if file.is_symlink()):
            metadata = ' data-core-metadata="true"' if Path(f"{file}.metadata").exists() else ""
            links.append(f'<a href="{file.name}"{metadata}>{file.name}</a>\n')
        (project / "index.html").write_text("<!DOCTYPE html>\n" + "".join(links))
