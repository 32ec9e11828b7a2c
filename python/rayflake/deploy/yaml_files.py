"""Reading a user's YAML file as kubectl would, into values that JSON can hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rayflake.deploy.values import is_text
from rayflake_core.errors import UserError

# The API server takes no object of more than 3 MiB, and PyYAML needs seconds for one.
_MOST_BYTES = 2**20
# Aliases let a short file stand for a huge value, or for an endless one.
_MOST_VALUES = 100_000
_DEEPEST = 50
_TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        # To kubectl, `2026-01-01`, `=` and `12:30` are text. To PyYAML, the last is 750.
        name = tag.removeprefix(_TAG)
        return f"{_TAG}str" if name in ("timestamp", "value") or (name in ("int", "float") and ":" in value) else tag

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"`{key.value}` stands twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = f"{_TAG}str"
        return node


def read_mappings(file: Path, example: str) -> list[dict[str, Any]]:
    """The file's documents, of which there is at least one."""
    try:
        # Not a look at its size: it may be a pipe.
        with file.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}. Name a YAML file.") from None
    if len(content) > _MOST_BYTES:
        raise UserError(f"{file} is larger than {_MOST_BYTES >> 20} MiB. Leave data out of it.")
    try:
        documents = [each for each in yaml.load_all(content, _Loader) if each is not None]
    except yaml.reader.ReaderError:
        raise UserError(f"{file} is not UTF-8 text, or holds a control character. Save it as plain UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{file}{line}: {error.problem}. Mend the YAML; indent it with spaces.") from None
    except (RecursionError, ValueError, LookupError, AttributeError):
        raise UserError(f"{file} is nested too deeply, or has a value that doesn't fit its tag. Mend it.") from None
    if not documents or not all(isinstance(each, dict) for each in documents):
        raise UserError(f"{file} must hold keys and values, such as `{example}`. Write it so.")
    budget = iter(range(_MOST_VALUES))
    return [_plain(each, file, budget, 0) for each in documents]


def _plain(value: Any, file: Path, budget: Iterator[int], depth: int) -> Any:
    """A copy, in which no two places share a value."""
    if next(budget, None) is None or depth > _DEEPEST:
        raise UserError(f"{file} is nested too deeply, or its aliases repeat too much. Simplify it.")
    if isinstance(value, dict):
        return {str(key): _plain(each, file, budget, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, file, budget, depth + 1) for each in value]
    if isinstance(value, bool | int | float | None) or (isinstance(value, str) and is_text(value)):
        return value
    raise UserError(f"{file} has a value that is neither text nor a number. Take out its tag or its escapes.")
