"""Puts glibc and CUDA where an ordinary system has them, and writes ld.so.cache. It reads only layers' summaries."""

import json
from pathlib import Path
from typing import Any

from rayflake_builders.image.loader_cache import loader_cache
from rayflake_builders.pkgs.cuda_layout import CONDA_PLACES, toolkit_layout
from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.audit.summary import configured_folders
from rayflake_core.programs import SYSROOT
from rayflake_core.trees import make_room

_GLIBC_PLACES = {
    "lib64/*": "/usr/lib64",
    "usr/lib64/gconv": "/usr/lib64",
    "usr/lib64/locale/C.utf8": "/usr/lib/locale",
    "usr/lib64/locale/en_US.utf8": "/usr/lib/locale",
    "usr/libexec/getconf": "/usr/libexec",
    "usr/bin/*": "/usr/bin",
    "sbin/ldconfig": "/usr/sbin",
}

_CUDA = "/usr/local/cuda"

# Not a link: nvcc looks for its profile, and so for its headers and stages, beside the name that it was started by.
_NATIVE_NVCC = '#!/bin/sh\nexec /usr/bin/nvcc "$@"\n'


def _glibc_links(tree: ImageTree) -> dict[str, str]:
    links = {}
    for pattern, place in _GLIBC_PLACES.items():
        folder, _, wanted = f"/usr/{SYSROOT}/{pattern}".rpartition("/")
        for name in tree.names_in(folder):
            if wanted in ("*", name) and not tree.exists(f"{place}/{name}"):
                links[f"{place}/{name}"] = f"{folder}/{name}"
    return links


def _cuda_links(tree: ImageTree) -> dict[str, str]:
    owned = sorted((owner, path) for path, owner in tree.files() if owner.startswith("pypi:nvidia-"))
    files = toolkit_layout(path.removeprefix("/usr/") for _, path in owned)
    links = {f"{_CUDA}/{name}": f"/usr/{installed}" for name, installed in files.items()}
    if files:
        links[f"{_CUDA}/lib"] = "lib64"
    # As in NVIDIA's own packages, NCCL is on the compiler's default paths.
    for name, place in (("include/nccl.h", "/usr/include/nccl.h"), ("lib64/libnccl.so", "/usr/lib/libnccl.so")):
        if name in files:
            links[place] = f"/usr/{files[name]}"
    return links


def _compiler_links(tree: ImageTree) -> dict[str, str]:
    """conda-forge's nvcc and stubs, where NVIDIA's installer has them. Its headers must be those of its own release."""
    links = {}
    for path, _ in (each for each in sorted(tree.files()) if each[1].startswith("conda:cuda-")):
        for folder, place in CONDA_PLACES.items():
            # conda's libcudart.so leads nowhere: that library is the project's.
            if path.startswith(f"/usr/{folder}/") and path != "/usr/bin/nvcc" and tree.exists(path):
                links[f"{_CUDA}/{place}{path.removeprefix(f'/usr/{folder}')}"] = path
    return links


def _lay_out(tree: ImageTree, configuration: list[str], out: Path) -> None:
    for path, target in (_glibc_links(tree) | _cuda_links(tree) | _compiler_links(tree)).items():
        make_room(out / path.lstrip("/")).symlink_to(target)
        tree.add_link(path, target, "rayflake")
    if (tree.owner_of("/usr/bin/nvcc") or "").startswith("conda:") and not tree.exists(f"{_CUDA}/bin/nvcc"):
        nvcc = make_room(out / _CUDA.lstrip("/") / "bin/nvcc")
        nvcc.write_text(_NATIVE_NVCC)
        nvcc.chmod(0o755)
    make_room(out / "etc/ld.so.conf").write_text("".join(f"{line}\n" for line in configuration))


def build(spec: dict[str, Any], out: Path) -> None:
    summaries = [json.loads(Path(layer, "summary.json").read_bytes()) for layer in spec["layers"]]
    tree = ImageTree(summaries)
    if not spec["cacheOnly"]:
        _lay_out(tree, spec["configuration"], out)
    # ld.so.conf includes the others first, and a later layer has those.
    folders = [folder for summary in reversed(summaries) for folder in summary.get("searched", [])]
    make_room(out / "etc/ld.so.cache").write_bytes(
        loader_cache(tree, folders + configured_folders(spec["configuration"]))
    )
