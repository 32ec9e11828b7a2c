"""`rayflake release [DIR] --to REPOSITORY --key KEY`."""

import argparse

from rayflake.cli.arguments import add_folder, add_image, add_reuse, add_reuse_key
from rayflake.image.build import Image, building
from rayflake.image.reuse import Reuse
from rayflake.image.trust import sources_for
from rayflake.model.project import load_project
from rayflake.registry.cosign import open_key
from rayflake.registry.image import Layout
from rayflake.supply_chain.release.commit import commit_of
from rayflake.supply_chain.release.publish import parse_repository, publish
from rayflake.supply_chain.release.tags import check_tag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)
    parser.add_argument("--to", metavar="REPOSITORY", required=True, help="such as registry.example.com/ml/train")
    parser.add_argument("--key", required=True, help="cosign's private key: a file, env://VARIABLE or awskms://...")
    parser.add_argument("--tag", action="append", default=[], help="your tag, in place of the image's name; repeatable")
    add_reuse(parser, "take finished layers from this repository; by default every layer is built")
    add_reuse_key(parser)


def run(args: argparse.Namespace) -> int:
    repository = parse_repository(args.to)
    for tag in args.tag:
        check_tag(tag)
    key = open_key(args.key, "--key")
    # Unlike a build, a release looks in its destination only if it is asked to.
    own = [each for each in args.reuse if each.name == repository.name]
    sources = sources_for(own, args.reuse, args.reuse_key)
    project = load_project(args.folder, variant=args.variant)
    commit = commit_of(args.folder)

    def release(image: Image) -> list[str]:
        return publish(
            Layout(str(image.oci), image.oci), image.sboms(), repository, key, args.tag, commit, args.variant
        )

    with building(project, args.image, Reuse([], sources)) as build:
        # The layers are fetched, so that what is signed has been checked against its digests.
        references = build.deliver(release, whole=True)
        build.record_push(references[0])
    print("\n".join(references))
    return 0
