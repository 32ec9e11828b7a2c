import itertools
import subprocess
from pathlib import Path

import pytest

from rayflake_core.audit.summary import summarize


@pytest.fixture(scope="session")
def make_elf(tmp_path_factory):
    """Links a real library that needs nothing but `needs`, and calls each symbol version that those define."""
    folder = tmp_path_factory.mktemp("elf")
    numbers = itertools.count()
    symbols = {}

    def make(soname=None, *, needs=(), defines=(), options=()):
        file = folder / f"{next(numbers)}.so"
        symbols[file] = [f"f_{version.replace('.', '_')}" for version in defines]
        called = [symbol for library in needs for symbol in symbols[library]]
        source = "".join(f"void {symbol}(void) {{}}" for symbol in symbols[file])
        source += "".join(f"void {symbol}(void);" for symbol in called)
        source += f"void _start(void) {{ {''.join(f'{symbol}();' for symbol in called)} }}"
        command = [
            "gcc",
            "-nostdlib",
            "-fPIC",
            "-o",
            file,
            "-xc",
            "-",
            "-xnone",
            "-Wl,--no-as-needed",
            *needs,
            *options,
        ]
        if "-pie" not in options:
            command.append("-shared")
        if soname:
            command.append(f"-Wl,-soname,{soname}")
        if defines:
            script = file.with_suffix(".map")
            script.write_text("".join(f"{v} {{ global: {s}; }};" for v, s in zip(defines, symbols[file], strict=True)))
            command.append(f"-Wl,--version-script={script}")
        subprocess.run(command, input=source.encode(), check=True)
        return file

    return make


@pytest.fixture
def layer(tmp_path):
    """Summarises {owner: {path: content}}. Content is a file, a text, or "-> TARGET"; a relative path is a wheel's."""
    numbers = itertools.count()

    def on_disk(content):
        if isinstance(content, Path):
            return content
        file = tmp_path / f"file-{next(numbers)}"
        if content.startswith("-> "):
            file.symlink_to(content[3:])
        else:
            file.write_text(content)
        return file

    def make(packages):
        return summarize(
            (path if path.startswith("/") else f"/usr/lib/python3.12/site-packages/{path}", on_disk(content), owner)
            for owner, files in packages.items()
            for path, content in files.items()
        )

    return make
