"""Stand-ins for libraries that need a GPU or an EFA adapter. They compute nothing on real hardware."""

from pathlib import Path

from support.process import run

SOURCES = Path(__file__).parent


def build(source, library, *flags):
    """Compile SOURCE.c with the gcc on PATH, to a library whose soname is its file name."""
    library.parent.mkdir(parents=True, exist_ok=True)
    run("gcc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", library, SOURCES / f"{source}.c", *flags)
    return library
