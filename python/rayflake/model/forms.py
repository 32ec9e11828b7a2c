"""Holding what a user typed against a type. msgspec stops at the first fault, and names neither the key nor the fix.

A form is a type, or a dictionary of the forms of a table's keys. `{KEY_FORM: FORM}` is a table with any such keys.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec

from rayflake.model.package import without_logins
from rayflake.model.reading import suggest

_WORDS = {str: "text in quotes", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}


class Must(NamedTuple):
    """In `Annotated`, it says what a value must be. msgspec ignores it."""

    be: str
    holds: Callable[[Any], object] = lambda _: True


def matching(pattern: str, be: str) -> Must:
    return Must(be, lambda text: re.fullmatch(pattern, text))


def keys_of(struct: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(struct)}


def _choices(form: Any) -> list[Any]:
    return (
        [each for each in get_args(form) if each is not NoneType] if get_origin(form) in (Union, UnionType) else [form]
    )


def _toml_type(form: Any) -> type:
    if get_origin(form) is Annotated:
        return _toml_type(get_args(form)[0])
    plain = {tuple: list, Literal: str, Mapping: dict}.get(get_origin(form), form)
    return plain if plain in (str, int, bool, list) else dict


def expected(form: Any) -> str:
    """Ends the sentence "It must be"."""
    form = _choices(form)[0]
    if get_origin(form) is Annotated:
        return str(get_args(form)[1].be)
    if get_origin(form) is Literal:
        return " or ".join(f'"{each}"' for each in get_args(form))
    is_of_texts = get_origin(form) is tuple and _toml_type(get_args(form)[0]) is str
    return "a list of texts in quotes" if is_of_texts else _WORDS[_toml_type(form)]


def misfits(value: Any, form: Any, where: str, *, is_ours: bool = True) -> Iterator[str]:
    """Another tool's tables may have keys that we don't know."""
    found = int if isinstance(value, float) and value.is_integer() else type(value)
    fitting = [each for each in _choices(form) if _toml_type(each) is found]
    form = fitting[0] if fitting else form
    bare, rule = get_args(form) if get_origin(form) is Annotated else (form, Must(""))
    if not fitting or not rule.holds(value) or (get_origin(bare) is Literal and value not in get_args(bare)):
        yield f"{where}: {without_logins(repr(value))} must be {expected(form)}."
    elif get_origin(bare) is tuple:
        for item in value:
            yield from misfits(item, get_args(bare)[0], where, is_ours=is_ours)
    elif found is dict and bare is not dict:
        yield from _misfits_in_table(value, bare, where, is_ours)


def _misfits_in_table(table: dict[str, Any], form: Any, where: str, is_ours: bool) -> Iterator[str]:
    if get_origin(form) is Mapping:
        form = dict([get_args(form)])
    elif isinstance(form, type):
        needed = (field.encode_name for field in msgspec.structs.fields(form) if field.required)
        yield from (f"[{where}] lacks `{key}`. Add it." for key in needed if key not in table)
        form = keys_of(form)
    any_key = next((key for key in form if not isinstance(key, str)), None)
    for key, value in table.items():
        if any_key:
            yield from misfits(key, any_key, where)
        if any_key or key in form:
            yield from misfits(value, form[any_key or key], f"{where}.{key}".lstrip("."), is_ours=is_ours)
        elif is_ours:
            yield f"[{where}] has no setting `{key}`. {suggest(key, form)}"
