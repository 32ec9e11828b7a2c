"""Putting a base and the code together: the code layer, its audit, the layout and the SBOM."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from rayflake.image.backend_results import Result
from rayflake.image.parts import Base
from rayflake.image.stamps import Stamps
from rayflake.model.project import Project
from rayflake.plan.code.copies import Copies
from rayflake.plan.outline import Outline
from rayflake.registry.faults import in_parallel
from rayflake.registry.progress import progress
from rayflake.registry.push import fetch_blob
from rayflake_core.audit.finding import Finding
from rayflake_core.cpu import CPU
from rayflake_core.layers.code import Installed, code_entries, installed_by_backend, write_code_layer, write_summary
from rayflake_core.layers.image import write_image
from rayflake_core.layers.layout import blob_path, layer_in
from rayflake_core.layers.tar import Entry
from rayflake_core.static_metadata import import_roots, installed_files


def entries_of_code(
    outline: Outline, copies: Copies, built: Mapping[str, Result], project: Project
) -> dict[str, Entry]:
    """`built` is by the package's name."""
    if not (copies.code or outline.own):
        return {}
    # Nix's builders read names as UTF-8, and tables in the order of their keys.
    files = {os.fsencode(name).decode(errors="surrogateescape"): entry for name, entry in copies.code.items()}
    own, python = [], outline.target.python
    for each in outline.own:
        if each.name in built:
            own.append(installed_by_backend(built[each.name].folder))
            continue
        pyproject = json.loads(json.dumps(each.pyproject, sort_keys=True, default=str))
        installed = installed_files(each.name, str(each.version), each.path, pyproject, python)
        own.append(Installed(installed, import_roots(each.name, each.path, pyproject, files)))
    return code_entries(files, own, python, project.settings.image_user.ids)


def write_code(entries: Mapping[str, Entry], project: Project, scratch: Path, *, to_audit: bool) -> Path | None:
    """Returns the layer's folder, unless there is no code."""
    if not entries:
        return None
    folder = scratch / "layer-code"
    write_code_layer(entries, folder, project.settings.compression)
    if to_audit:
        write_summary(entries, folder)
    return folder


def audit_code(base: Base, code: Path) -> list[Finding]:
    # Imported late: most code has no library to audit.
    from rayflake_core.audit.findings import audit, library_path_in
    from rayflake_make.layers.top import UNAUDITED

    audited = [part for part in base.layers if part.name.removeprefix("layer-") not in UNAUDITED]
    below = in_parallel(lambda part: part.document("summary.json"), audited)
    library_path = library_path_in(base.with_record("config.json").document("config.json"))
    return audit([*below, json.loads((code / "summary.json").read_bytes())], last_only=True, library_path=library_path)


def write_layout(oci: Path, base: Base, code: Path | None, tag: str, stamps: Stamps, *, lazy: bool) -> None:
    """It links to the cache for the base's own layers, lacks the reused ones, and holds the code's."""
    *below, top = (part.layer for part in base.layers)
    own = [layer_in(code)._replace(folder=None)] if code else []
    settings = stamps.on(base.with_record("config.json").document("config.json"))
    write_image(oci, settings, [*below, *own, top], CPU.oci, tag, lazy=lazy)
    if code:
        shutil.copyfile(code / "layer", blob_path(oci, own[0].records["layer"]["digest"]))


def lacking_in(oci: Path, base: Base) -> dict[str, int]:
    blobs = (blob for part in base.parts if part.origin for blob in part.blobs.items())
    return {digest: size for digest, size in blobs if not blob_path(oci, digest).exists()}


def fetch_lacking(oci: Path, base: Base) -> None:
    def fetch(digest: str) -> None:
        partial = oci.with_name(f"{digest.partition(':')[2]}.{os.getpid()}")
        fetch_blob(origins[digest], digest, lacking[digest], partial, new_meter())
        partial.replace(blob_path(oci, digest))

    lacking, origins = lacking_in(oci, base), base.origins
    with progress("Downloading the layers", sum(lacking.values())) as new_meter:
        in_parallel(fetch, lacking)


def write_sboms(base: Base, folder: Path) -> None:
    from rayflake.supply_chain.sbom.builder import write_documents

    declared = in_parallel(lambda part: part.document("declared.json"), base.layers)
    write_documents(base.with_record("config.json").document("inventory.json"), declared, folder)
