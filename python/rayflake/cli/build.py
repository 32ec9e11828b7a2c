"""`rayflake build`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from rayflake.cli.arguments import add_folder, add_image, add_reuse, add_reuse_key
from rayflake.deploy.last_push import record_push
from rayflake.files import write_atomically
from rayflake.image.build import Image, building
from rayflake.image.reuse import Reuse
from rayflake.image.trust import sources_for
from rayflake.model.plan import Platform
from rayflake.model.project import load_project
from rayflake.plan.inventory import image_kind
from rayflake.registry.copy import copy_image, layout_digest
from rayflake.registry.cosign import open_key
from rayflake.registry.destination import parse_destination
from rayflake.registry.reference import Reference
from rayflake.supply_chain.sbom import CYCLONEDX_FILE, SPDX_FILE
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)
    parser.add_argument(
        "--to",
        metavar="DEST",
        action="append",
        default=[],
        help="a skopeo destination: docker://REGISTRY/NAME:TAG, oci:DIR, ...; repeatable",
    )
    choice = parser.add_mutually_exclusive_group()
    add_reuse(choice, "look for signed layers in this repository too; repeatable")
    choice.add_argument("--no-reuse", action="store_true", help="take no layer from a registry")
    add_reuse_key(parser)
    parser.add_argument(
        "--sign-layers", metavar="KEY", help="cosign's private key, so that others can reuse the layers"
    )
    parser.add_argument("--sbom", metavar="FILE", type=Path, help="write the SBOM: CycloneDX for *.cdx.json, else SPDX")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _as_json(image: Image, references: list[str], target: Platform) -> Any:
    layers = [part for part in image.parts if part.is_layer]
    return {
        "version": 1,
        "digest": layout_digest(image.oci),
        "references": references,
        "target": msgspec.to_builtins(target),
        "reusedLayers": [part.name.removeprefix("layer-") for part in layers if part.is_reused],
        "findings": [asdict(finding) for finding in image.findings],
    }


def _reuse_for(args: argparse.Namespace, in_registry: list[Reference | None]) -> Reuse:
    destinations = list(filter(None, in_registry))
    if args.sign_layers is not None and not destinations:
        raise UserError("--sign-layers signs what is pushed. Add --to docker://REGISTRY/NAME, or leave it out.")
    signer = None if args.sign_layers is None else open_key(args.sign_layers, "--sign-layers")
    sources = sources_for(destinations, args.reuse, args.reuse_key, signer)
    return Reuse(destinations, sources, copied_elsewhere=not all(in_registry), signer=signer)


def run(args: argparse.Namespace) -> int:
    in_registry = [parse_destination(each).in_registry for each in args.to]
    reuse = _reuse_for(args, in_registry)
    project = load_project(args.folder)
    with building(project, args.image) as build:
        image = build.image(None if args.no_reuse else reuse)
        if args.sbom:
            document = CYCLONEDX_FILE if args.sbom.name.lower().endswith(".cdx.json") else SPDX_FILE
            write_atomically(args.sbom, (build.sbom() / document).read_bytes())
        references = []
        for destination, is_push in zip(args.to, in_registry, strict=True):
            references.append(copy_image(image.oci, image.name, image.tag, build.skopeo(), destination))
            if is_push:
                record_push(
                    project.folder, image_kind(args.image), references[-1], workbench=project.settings.workbench
                )
        reuse.publish(image.parts, verify=args.no_reuse)
    references = references or [f"{image.name}@{layout_digest(image.oci)}"]
    print(json.dumps(_as_json(image, references, build.plan.target), indent=2) if args.json else "\n".join(references))
    return 0
