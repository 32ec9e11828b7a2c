"""conda-forge's builds of a few programs for this machine: the image's Python, `patch`, skopeo and sqfstar."""

import platform
import re
import shutil
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec

from rayflake.flake import FLAKE
from rayflake.image.downloads import Downloads, native_artifact
from rayflake.image.local_cache import local_cache
from rayflake.image.state import key_of
from rayflake.model.package import NativePackage, by_name
from rayflake.plan.recipe.packages import as_conda
from rayflake.programs import require
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError, redact
from rayflake_core.programs import run
from rayflake_core.trees import files_under
from rayflake_make.conda.unpack import conda_entries
from rayflake_make.host import runs_ordinary_programs
from rayflake_make.spill import Spill, write_tree

# Of Python's library, only what the compiler itself may import.
_USED = re.compile(
    r"bin/.*|lib/libpython[^/]*\.(dylib|so.*)"
    r"|lib/python3\.\d+/((abc|codecs|io|os)\.py|encodings/.*|lib-dynload/(unicodedata|_multibytecodec|_codecs).*)"
)
_USED_LIBRARIES = re.compile(r"lib/lib[^/]*\.(dylib|so.*)")
# sqfstar's. glibc loads libgcc to end a thread.
_SQUASHFS_LIBRARIES = ("libzlib", "lzo", "lz4-c", "liblzma", "zstd", *["libgcc"] * (sys.platform == "linux"))
_CODESIGN, _MACH_O = "/usr/bin/codesign", b"\xcf\xfa\xed\xfe"
_unpacking = threading.Lock()


def is_like_the_image() -> bool:
    """Whether this machine can run the image's own programs."""
    return sys.platform == "linux" and platform.machine() == CPU.machine


def _for_this_machine(package: NativePackage) -> NativePackage:
    """Of the same version. No lock has its hash, so the channel's index gives that."""
    if is_like_the_image():
        return package
    # Imported late: most machines need no index.
    import asyncio

    import rattler

    from rayflake_builders.conda.channel import channel_url
    from rayflake_builders.conda.lock_entry import lock_entry

    subdir = rattler.Subdir.current()
    query = rattler.Gateway().query([rattler.Channel(channel_url())], [subdir], [package.name], recursive=False)
    try:
        found = [record for records in asyncio.run(query) for record in records]
    except Exception as error:  # rattler's exceptions share no base class
        raise UserError(
            f"conda-forge's index for {subdir} could not be read: {redact(str(error))}\n"
            "Run the command again, or set CONDA_CHANNEL_ALIAS to your conda mirror."
        ) from None
    # Python's free-threaded and debugging builds are others.
    usual = [each for each in found if not re.search(r"cp\d+t|debug|pypy|graal", str(each.build))]
    if not (fitting := [each for each in usual if str(each.version) == package.version]):
        series = package.version.rpartition(".")[0]
        others = sorted({each.version for each in usual if str(each.version).startswith(f"{series}.")})
        if package.name in ("skopeo", "squashfs-tools", *_SQUASHFS_LIBRARIES):
            # No project chooses their versions.
            others = []
        fix = f'Add "{package.name} {others[-1]}" to `native-packages` and run `rayflake lock`, or b' if others else "B"
        raise UserError(
            f"this build runs {package.name} {package.version}, which conda-forge lacks for {subdir}. "
            f"{fix}uild on {CPU.in_words} Linux."
        )
    return msgspec.convert(lock_entry(max(fitting, key=lambda each: each.build_number)), NativePackage)


def _unpack(package: NativePackage, used: re.Pattern[str], downloads: Downloads, prefix: Path) -> None:
    archive = downloads.file(native_artifact(own := _for_this_machine(package)))
    with local_cache().scratch() as scratch:
        entries = conda_entries(as_conda(own), archive, "/usr", Spill(scratch), lambda each: not used.fullmatch(each))
        write_tree(entries, prefix)


def _is_mach_o(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(len(_MACH_O)) == _MACH_O


def _sign_again(prefix: Path) -> None:
    """As conda does. Writing the prefix into a program breaks its signature, and Apple's CPUs run none without one."""
    if programs := [file for file in files_under(prefix) if not file.is_symlink() and _is_mach_o(file)]:
        run([_CODESIGN, "--force", "--sign", "-", *programs], "sign conda-forge's programs for this Mac")


def host_program(package: NativePackage, downloads: Downloads, libraries: Sequence[NativePackage] = ()) -> Path:
    """A prefix with its programs."""
    versions = [each.version for each in (package, *libraries)]
    name = f"program.{package.name}.{key_of(*versions, sys.platform, platform.machine(), _USED.pattern)}"

    def unpack(folder: Path) -> None:
        _unpack(package, _USED, downloads, folder)
        for library in libraries:
            _unpack(library, _USED_LIBRARIES, downloads, folder)
        if sys.platform == "darwin":
            _sign_again(folder)

    with _unpacking:
        return local_cache().get(name) or local_cache().put(lambda: name, unpack)


def _pinned_tools() -> dict[str, NativePackage]:
    tools = msgspec.json.decode((FLAKE / "plans/tools.json").read_bytes())["native"]
    return by_name(msgspec.convert(tools, list[NativePackage]))


def skopeo(downloads: Downloads) -> Path:
    if not runs_ordinary_programs():
        require("skopeo")
        return Path(str(shutil.which("skopeo")))
    return host_program(_pinned_tools()["skopeo"], downloads) / "bin/skopeo"


def sqfstar(downloads: Downloads) -> Path:
    tools = _pinned_tools()
    libraries = [tools[name] for name in _SQUASHFS_LIBRARIES]
    return host_program(tools["squashfs-tools"], downloads, libraries) / "bin/sqfstar"
