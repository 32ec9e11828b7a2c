"""`--patch`: a part of an object, merged into the one that was written, much as `kubectl patch` merges a pod's."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rayflake.deploy.cluster import Document
from rayflake.deploy.secret_values import refuse_secrets_in
from rayflake.deploy.yaml_files import read_mappings
from rayflake.model.reading import suggest
from rayflake_core.errors import UserError

# Every kind of object that any manifest holds.
KINDS = ("RayCluster", "RayJob", "PodMonitor", "DaemonSet", "StatefulSet")
# The lists that are merged item by item, and what tells their items apart. Any other list is replaced.
_KEY_OF_LIST = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "workerGroupSpecs": "groupName",
    "volumeMounts": "mountPath",
    "ports": "containerPort",
}
# A new item in these has an image. One that has none is an old one with its name misspelt.
_OF_IMAGES = ("containers", "initContainers", "workerGroupSpecs")
# A variable has one source, and so has a volume. Merged, they would have two.
_REPLACED_WHOLE = ("env", "volumes")
_DIRECTIVE = "$patch"


@dataclass(frozen=True)
class Patch:
    file: Path
    # One from the project's settings serves every kind of manifest, and may hold nothing for this one.
    is_shared: bool = False
    # The file's documents, once it has been read. It may be a pipe.
    parts: tuple[Document, ...] = ()

    def loaded(self) -> "Patch":
        if self.parts:
            return self
        parts = read_mappings(self.file, "spec: {ttlSecondsAfterFinished: 600}")
        refuse_secrets_in(f"{self.file}:", parts)
        return replace(self, parts=tuple(parts))


class _Misfit(Exception):
    pass


def patched(documents: list[Document], patch: Patch) -> list[Document]:
    result, applied = list(documents), False
    for part in map(dict, patch.loaded().parts):
        kind = part.pop("kind", None)
        if kind is None and patch.is_shared:
            raise UserError(f"{patch.file} serves every kind of manifest. Say what it is for, as in `kind: RayJob`.")
        if kind is not None and kind not in KINDS:
            raise UserError(f"{patch.file}: no manifest holds a `{kind}`. {suggest(str(kind), KINDS, most_listed=100)}")
        for index, document in enumerate(result):
            if (fitted := _for_document(part, kind, document, is_first=index == 0)) is not None:
                try:
                    result[index], applied = _merge(document, fitted, ""), True
                except _Misfit as error:
                    raise UserError(f"{patch.file}: {error}") from None
    if not (applied or patch.is_shared):
        raise UserError(f"{patch.file} is for a kind that this manifest doesn't hold. Change or remove its `kind`.")
    return result


def _for_document(part: Document, kind: str | None, document: Document, *, is_first: bool) -> Document | None:
    if kind == "RayCluster" and document.get("kind") == "RayJob":
        return part | ({"spec": {"rayClusterSpec": part["spec"]}} if "spec" in part else {})
    return part if (is_first if kind is None else kind == document.get("kind")) else None


def _merge(old: Any, new: Any, where: str) -> Any:
    """Changes neither: the pods of a manifest share their parts."""
    for shape, words in ((dict, "keys and values"), (list, "a list")):
        if isinstance(old, shape) and not isinstance(new, shape):
            raise _Misfit(f"{where[1:]} holds {words}. Write it so, and check the indentation.")
    if isinstance(new, dict):
        merged = dict(old) if isinstance(old, dict) else {}
        for key, value in new.items():
            if key.startswith("$"):
                raise _Misfit(f"`{key}` is not understood there. Use null, or `{_DIRECTIVE}: delete` in a named item.")
            if value is None:
                merged.pop(key, None)
            else:
                merged[key] = _merge(merged.get(key), value, f"{where}.{key}")
        return merged
    name = where.rpartition(".")[2]
    if isinstance(new, list) and name in _KEY_OF_LIST:
        items = old if isinstance(old, list) else []
        # A Service's ports are not a container's.
        if name != "ports" or where.endswith("].ports"):
            return _merge_items(items, new, where, name)
    return new


def _merge_items(old: list[Any], new: list[Any], where: str, name: str) -> list[Document]:
    key = _KEY_OF_LIST[name]
    if not all(isinstance(item, dict) and isinstance(item.get(key), str | int) for item in (*old, *new)):
        raise _Misfit(f"an item of {where[1:]} has no `{key}`. Add it, to say which one is meant.")
    items = {item[key]: item for item in old}
    for item in new:
        identity, deletes = item[key], item.get(_DIRECTIVE) == "delete"
        if name in _OF_IMAGES and identity not in items and (deletes or not _names_an_image(item)):
            advice = suggest(str(identity), map(str, items)) if items else "It has no items."
            raise _Misfit(f"{where[1:]} has no `{identity}`. {advice} To add one, write it whole, with its image.")
        if deletes:
            items.pop(identity, None)
        else:
            earlier = None if name in _REPLACED_WHOLE else items.get(identity)
            items[identity] = _merge(earlier, item, f"{where}[{identity}]")
    return list(items.values())


def _names_an_image(value: Any) -> bool:
    if isinstance(value, dict):
        return "image" in value or any(map(_names_an_image, value.values()))
    return isinstance(value, list) and any(map(_names_an_image, value))
