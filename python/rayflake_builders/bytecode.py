"""Byte-compiling with the image's own Python."""

from pathlib import Path

from rayflake_core.programs import on_seed, run

# Hash-based and checked: layers have no real times, and a file edited in a running container must still count.
# One process compiles in sorted order, since marshal's output depends on what the process has already seen.
_COMPILE = """
import compileall, py_compile, sys
folder, root, final_root = sys.argv[1:]
compileall.compile_dir(
    folder, force=True, quiet=2, stripdir=root, prependdir=final_root,
    invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
)
"""


def compile_folder(python: str, folder: Path, root: Path, final_root: str) -> None:
    """Compiles `folder`, which is below `root`, as if `root` were at `final_root`. Like pip, it skips bad syntax."""
    interpreter = [*on_seed(Path(python, "bin/python3")), "-BsS", "-X", "utf8", "-W", "ignore"]
    command = [*interpreter, "-c", _COMPILE, str(folder), str(root), final_root]
    run(command, f"byte-compile {folder.name}", env={"PYTHONHASHSEED": "0"}, cwd="/")
    # compileall swallows write errors, and a full disk must not give an output with less bytecode.
    probe = folder / ".space-left"
    probe.write_bytes(bytes(4 * 2**20))
    probe.unlink()
