"""`rayflake build`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from rayflake.cli.arguments import add_folder, add_image, add_reuse, add_reuse_key, add_sign_layers
from rayflake.files import write_atomically
from rayflake.image.build import Image, building
from rayflake.image.reuse import Reuse
from rayflake.image.stamps import stamps_from
from rayflake.image.trust import signer_for, sources_for
from rayflake.model.plan import Platform
from rayflake.model.project import load_project_to_build
from rayflake.registry.copy import copy_image, layout_digest, push_image
from rayflake.registry.destination import Destination, parse_destination
from rayflake.registry.reference import Reference
from rayflake.supply_chain.sbom import CYCLONEDX_FILE, SPDX_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)
    parser.add_argument(
        "--to",
        metavar="DEST",
        action="append",
        default=[],
        help="a destination: docker://REGISTRY/NAME:TAG, oci:DIR, sif:FILE, sqsh:FILE, ...; repeatable",
    )
    choice = parser.add_mutually_exclusive_group()
    add_reuse(choice, "look for signed layers in this repository too; repeatable")
    choice.add_argument(
        "--no-reuse", action="store_true", help="take no layer from a registry, and run each step twice"
    )
    add_reuse_key(parser)
    add_sign_layers(parser)
    for flag, what in (("--label", "a label"), ("--env", "a variable")):
        meaning = f"set {what} in the image's configuration, and change no layer; repeatable"
        parser.add_argument(flag, metavar="NAME=VALUE", action="append", default=[], help=meaning)
    parser.add_argument("--sbom", metavar="FILE", type=Path, help="write the SBOM: CycloneDX for *.cdx.json, else SPDX")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _as_json(image: Image, references: list[str], target: Platform) -> Any:
    return {
        "version": 1,
        "digest": layout_digest(image.oci),
        "references": references,
        "target": msgspec.to_builtins(target),
        "reusedLayers": [part.name.removeprefix("layer-") for part in image.base.layers if part.origin],
        "findings": [asdict(finding) for finding in image.findings],
    }


def _reuse_for(args: argparse.Namespace, destinations: list[Reference]) -> Reuse:
    signer = signer_for(destinations, args.sign_layers)
    sources = sources_for(destinations, args.reuse, args.reuse_key, signer)
    return Reuse(destinations, [] if args.no_reuse else sources, signer)


def run(args: argparse.Namespace) -> int:
    destinations = list(map(parse_destination, args.to))
    in_registry = [each.in_registry for each in destinations]
    stamps = stamps_from(args.label, args.env)
    reuse = _reuse_for(args, list(filter(None, in_registry)))
    project = load_project_to_build(args.folder, args.variant)

    def send(image: Image, destination: Destination) -> str:
        if kind := destination.file_kind:
            build.write_as_file(image, Path(destination.place), kind)
            return f"{image.name}@{layout_digest(image.oci)}"
        if not (reference := destination.in_registry):
            return copy_image(image.oci, image.name, image.tag, build.skopeo, destination)
        pushed = push_image(image.oci, reference.or_tag(image.tag), reuse.repository(reference), image.base.origins)
        build.record_push(str(pushed))
        return str(pushed)

    def deliver(image: Image) -> str:
        document = CYCLONEDX_FILE if args.sbom and args.sbom.name.lower().endswith(".cdx.json") else SPDX_FILE
        if args.sbom and image.base.key not in has_sbom:
            write_atomically(args.sbom, (image.sboms() / document).read_bytes())
            has_sbom.add(image.base.key)
        references = [send(image, each) for each in destinations] or [f"{image.name}@{layout_digest(image.oci)}"]
        build.publish(image, verify=args.no_reuse)
        as_json = _as_json(image, references, build.outline.target)
        return json.dumps(as_json, indent=2) if args.json else "\n".join(references)

    # A pipe must get it once, even if the image is delivered twice.
    has_sbom: set[str] = set()
    with building(project, args.image, reuse) as build:
        if args.no_reuse:
            build.check_steps()
        print(build.deliver(deliver, whole=not (in_registry and all(in_registry)), stamps=stamps))
    return 0
