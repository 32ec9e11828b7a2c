"""Checks a part that was built from source, since `configure` drops a feature without failing."""

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from rayflake_builders.patchelf import is_dynamic, loader_of
from rayflake_core.programs import run
from rayflake_core.trees import files_under

# What `ldd -r` sets: the loader binds every symbol, reports what it lacks, and runs nothing.
_TRACE = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}


class Expectation(TypedDict, total=False):
    exports: list[str]  # a regular expression for each symbol
    mentions: list[str]  # text in the file, such as the name of a library that it opens
    arguments: list[str]  # with these it runs and succeeds,
    prints: list[str]  # and its output has these


class Checker:
    def __init__(self, root: Path, toolchain: str, library_path: Sequence[str]) -> None:
        self._root = root
        self._nm = f"{toolchain}/bin/nm"
        self._loader = loader_of(Path(toolchain))
        self._library_path = ":".join([f"{root}/lib", f"{root}/lib64", *library_path, str(self._loader.parent)])

    def problems(self, expected: Mapping[str, Expectation]) -> Iterator[str]:
        for file in files_under(self._root):
            if not file.is_symlink() and is_dynamic(file):
                yield from (f"{file.relative_to(self._root)}: {problem}" for problem in self._unresolved(file))
        for name, expectation in expected.items():
            yield from (f"{name}: {problem}" for problem in self._unmet(self._root / name, expectation))

    def _load(self, file: Path, arguments: Sequence[str], variables: dict[str, str]) -> tuple[int, str]:
        command = [str(self._loader), "--library-path", self._library_path, str(file), *arguments]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
        return result.returncode, result.stdout + result.stderr

    def _unresolved(self, file: Path) -> list[str]:
        status, report = self._load(file, [], _TRACE)
        lines = [line.strip() for line in report.splitlines()]
        return lines if status else [line for line in lines if re.search("not found|undefined symbol", line)]

    def _unmet(self, file: Path, expectation: Expectation) -> Iterator[str]:
        if not file.is_file():
            yield "is missing"
            return
        content = file.read_bytes()
        yield from (
            f"does not mention {text}" for text in expectation.get("mentions", []) if text.encode() not in content
        )
        if "exports" in expectation:
            options = ["--dynamic", "--defined-only", "--just-symbols", "--without-symbol-versions"]
            symbols = run([self._nm, *options, file], f"list the symbols of {file.name}").decode().split()
            for pattern in expectation["exports"]:
                if not any(re.fullmatch(pattern, symbol) for symbol in symbols):
                    yield f"does not export {pattern}"
        if "arguments" in expectation:
            status, output = self._load(file, expectation["arguments"], {})
            if status:
                yield f"exits with {status}: {output.strip()[-500:]}"
            yield from (f"does not print {text}" for text in expectation.get("prints", []) if text not in output)
