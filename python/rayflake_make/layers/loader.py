"""Puts glibc and CUDA where an ordinary system has them, and writes ld.so.cache. It reads only layers' summaries."""

import os
from collections.abc import Sequence
from pathlib import Path

from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.audit.summary import Summary, configured_folders
from rayflake_core.cpu import CPU
from rayflake_core.layers.tar import Entry, Link
from rayflake_core.programs import SYSROOT
from rayflake_make.contents import Contents
from rayflake_make.cuda_layout import CONDA_PLACES, toolkit_layout
from rayflake_make.loader_cache import loader_cache
from rayflake_make.recipe import Recipe, Supplies

# NVIDIA's runtime adds its own file to ld.so.conf.d, and runs ldconfig again.
_CONFIGURATION = (
    "include /etc/ld.so.conf.d/*.conf",
    *("/usr/local/nvidia/lib64", "/usr/local/lib", "/usr/lib", f"/usr/lib/{CPU.machine}-linux-gnu"),
    *("/usr/local/cuda/lib64", "/opt/amazon/ofi-nccl/lib64"),
)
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


def _files_of(start: str, tree: ImageTree, summaries: Sequence[Summary]) -> list[str]:
    """Those that the owners with that start still have in the image, by owner and then by path."""
    owned = (each for summary in summaries for each in summary["files"].items() if each[0].startswith(start))
    files = [(owner, f"{folder}/{name}") for owner, folders in owned for folder in folders for name in folders[folder]]
    return [path for owner, path in sorted(files) if tree.owner_of(path) == owner]


def _cuda_links(tree: ImageTree, summaries: Sequence[Summary]) -> dict[str, str]:
    files = toolkit_layout(path.removeprefix("/usr/") for path in _files_of("pypi:nvidia-", tree, summaries))
    links = {f"{_CUDA}/{name}": f"/usr/{installed}" for name, installed in files.items()}
    if files:
        links[f"{_CUDA}/lib"] = "lib64"
    # As in NVIDIA's own packages, NCCL is on the compiler's default paths.
    for name, place in (("include/nccl.h", "/usr/include/nccl.h"), ("lib64/libnccl.so", "/usr/lib/libnccl.so")):
        if name in files:
            links[place] = f"/usr/{files[name]}"
    return links


def _compiler_links(tree: ImageTree, summaries: Sequence[Summary]) -> dict[str, str]:
    """conda-forge's nvcc and stubs, where NVIDIA's installer has them. Its headers must be those of its own release."""
    links = {}
    for path in sorted(_files_of("conda:cuda-", tree, summaries)):
        for folder, place in CONDA_PLACES.items():
            # conda's libcudart.so leads nowhere: that library is the project's.
            if path.startswith(f"/usr/{folder}/") and path != "/usr/bin/nvcc" and tree.exists(path):
                links[f"{_CUDA}/{place}{path.removeprefix(f'/usr/{folder}')}"] = path
    return links


def cache_entry(tree: ImageTree, summaries: Sequence[Summary]) -> dict[str, Entry]:
    # ld.so.conf includes the others first, and a later layer has those.
    folders = [folder for summary in reversed(summaries) for folder in summary.get("searched", [])]
    return {"/etc/ld.so.cache": Entry(loader_cache(tree, folders + configured_folders(_CONFIGURATION)), 0o644)}


def loader_entries(summaries: Sequence[Summary]) -> dict[str, Entry]:
    tree = ImageTree(summaries)
    entries = {"/etc/ld.so.conf": Entry("".join(f"{line}\n" for line in _CONFIGURATION).encode(), 0o644)}
    for path, target in (_glibc_links(tree) | _cuda_links(tree, summaries) | _compiler_links(tree, summaries)).items():
        entries[path] = Entry(Link(os.fsencode(target)))
        tree.add_link(path, target, "rayflake")
    if (tree.owner_of("/usr/bin/nvcc") or "").startswith("conda:") and not tree.exists(f"{_CUDA}/bin/nvcc"):
        entries[f"{_CUDA}/bin/nvcc"] = Entry(_NATIVE_NVCC.encode())
    return entries | cache_entry(tree, summaries)


class LoaderLayer(Recipe, frozen=True, kw_only=True):
    def make(self, supplies: Supplies, out: Path) -> None:
        summaries = [layer.document("summary.json") for layer in supplies.below]
        Contents().add(loader_entries(summaries), "rayflake").write(self, out)
