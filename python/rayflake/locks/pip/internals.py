"""All that the CLI takes from inside pip, which has no public interface for it. pyproject.toml bounds its version."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pip._internal.models.index import PyPI

PUBLIC_INDEX: str = PyPI.simple_url
PUBLIC_HOSTS: tuple[str, str] = (PyPI.netloc, PyPI.file_storage_domain)


def parse_requirements(path: Path, before_each_file: Callable[[str], None]) -> Iterator[Any]:
    """pip's own `ParsedLine`s, of the file and of all that it includes. A fault in one is a ValueError."""
    # Imported late: they are slow to load.
    from pip._internal.exceptions import PipError
    from pip._internal.req.req_file import RequirementsFileParser, get_line_parser

    class Parser(RequirementsFileParser):
        def _parse_file(self, filename: str, constraint: bool) -> Any:
            before_each_file(filename)
            return super()._parse_file(filename, constraint)

    no_session: Any = None
    try:
        yield from Parser(no_session, get_line_parser(None)).parse(str(path), constraint=False)
    except PipError as error:
        raise ValueError(str(error)) from None
