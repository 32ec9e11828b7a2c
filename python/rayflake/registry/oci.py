"""What rayflake reads of the OCI image format's documents. An optional field may also be null."""

from msgspec import Struct

from rayflake.documents import Count

_Plain = str | int | float | bool | None
# As deep as Docker's settings go, so that any two can be compared and printed.
Setting = _Plain | list[_Plain] | dict[str, _Plain | list[_Plain] | dict[str, _Plain]]


class Pointer(Struct, rename="camel"):
    digest: str
    artifact_type: str | None = None
    annotations: dict[str, str] | None = None


class Index(Struct):
    manifests: list[Pointer]


class IndexOrManifest(Struct):
    manifests: list[Pointer] | None = None


class Blob(Struct, rename="camel"):
    digest: str
    size: Count
    media_type: str
    annotations: dict[str, str] | None = None


class Manifest(Struct):
    config: Pointer
    layers: list[Blob]
    annotations: dict[str, str] | None = None


class Step(Struct):
    created_by: str | None = None
    empty_layer: bool | None = None


class RootFileSystem(Struct):
    diff_ids: list[str]


class NamedSettings(Struct, rename="pascal"):
    """The two settings that are taken apart."""

    env: list[str] | None = None
    labels: dict[str, str] | None = None


class Config(Struct):
    rootfs: RootFileSystem
    config: NamedSettings | None = None
    history: list[Step] | None = None


class AllSettings(Struct):
    """The same document as Config."""

    config: dict[str, Setting] | None = None
