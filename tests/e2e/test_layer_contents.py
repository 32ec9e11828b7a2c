"""No layer holds a private key, a token, a setuid file or a path of the Nix store."""

import io
import json
import re
import stat
import tarfile

import pytest

from rayflake.registry.image import open_image, path_of
from support.layouts import SITE, write_layout
from support.nix import nix_build

# A word that is quick to search for, and what must start there. Libraries that read keys hold the bare header too.
KEYS_AND_PATHS = [
    ("private key", b"PRIVATE KEY", rb"PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: .*)+[A-Za-z0-9+/]{60}"),
    ("store path", b"/nix/store/", rb"/nix/store/[0-9a-z]{32}-"),
]
TOKENS = [
    ("AWS key", b"AKIA", rb"(?<![A-Za-z0-9+/])AKIA(?![A-Z0-9]*EXAMPLE)[A-Z2-7]{16}(?![A-Za-z0-9+/])"),
    ("AWS key", b"ASIA", rb"(?<![A-Za-z0-9+/])ASIA(?![A-Z0-9]*EXAMPLE)[A-Z2-7]{16}(?![A-Za-z0-9+/])"),
    ("GitHub token", b"ghp_", rb"\bghp_[A-Za-z0-9]{36}"),
    ("GitHub token", b"ghs_", rb"\bghs_[A-Za-z0-9]{36}"),
    ("GitHub token", b"github_pat_", rb"github_pat_\w{82}"),
    ("Hugging Face token", b"hf_", rb"\bhf_[A-Za-z]{34}\b"),
    ("package index token", b"pypi-AgE", rb"pypi-AgE[\w-]{50}"),
    ("Ray token", b"RAY_AUTH_TOKEN=", rb"RAY_AUTH_TOKEN=[\"']?[0-9a-f]{32}"),
]
CHUNK, OVERLAP = 1 << 17, 512
# Short words are slow to search for, and files above this size are their vendors' compiled libraries.
LARGEST_SEARCHED_FOR_TOKENS = 1 << 24
# The AWS CLI's manual shows sample output: two key ids without their secrets, and a key that starts with "EXAMPLE".
SAMPLES = {
    ("AWS key", f"{SITE}/awscli/examples/ecr/get-download-url-for-layer.rst"),
    ("AWS key", f"{SITE}/awscli/examples/ssm/get-deployable-patch-snapshot-for-instance.rst"),
    ("private key", f"{SITE}/awscli/examples/lightsail/get-instance-access-details.rst"),
}


def found_in(stream, rules):
    text = b""
    while chunk := stream.read(CHUNK):
        text = text[-OVERLAP:] + chunk
        for kind, word, pattern in rules:
            at = text.find(word)
            while at >= 0 and not re.compile(pattern).match(text, at):
                at = text.find(word, at + 1)
            if at >= 0:
                yield kind


def faults_of(layout, searched):
    """`searched` holds the digests of the layers that need no second look."""
    image = open_image(str(layout), layout)
    every_rule = KEYS_AND_PATHS + TOKENS
    for kind in found_in(io.BytesIO(json.dumps(image.settings).encode()), every_rule):
        yield kind, "the config"
    for layer in (layer for layer in image.layers if layer.digest not in searched):
        searched.add(layer.digest)
        for member, content in image.members(layer):
            path = path_of(member.name)
            if member.mode & (stat.S_ISUID | stat.S_ISGID):
                yield "setuid or setgid", path
            if path.startswith("/nix/") or "/nix/store" in member.linkname:
                yield "store path", path
            if content:
                rules = KEYS_AND_PATHS if member.size > LARGEST_SEARCHED_FOR_TOKENS else every_rule
                yield from ((kind, path) for kind in found_in(content, rules))


@pytest.mark.stock
def test_the_stock_images_are_clean():
    searched = set()
    layouts = [nix_build(f"{name}-image.oci") for name in ("eks", "ec2")]
    assert {fault for layout in layouts for fault in faults_of(layout, searched)} - SAMPLES == set()


@pytest.mark.parametrize(
    ("kind", "file"),
    [
        ("private key", b"-----BEGIN OPENSSH PRIVATE KEY-----\n" + b"A" * 70),
        ("private key", b'{"key": "-----BEGIN PRIVATE KEY-----\\n' + b"A" * 64),
        ("store path", b"\0" * (CHUNK - 20) + b"/nix/store/" + b"a" * 32 + b"-python"),
        ("store path", {"type": tarfile.SYMTYPE, "linkname": "/nix/store/anything"}),
        ("setuid or setgid", {"mode": 0o4755}),
        ("AWS key", b"aws_access_key_id = AKIA" + b"A" * 16),
        ("GitHub token", b"ghp_ ghp_" + b"a" * 36),
        ("Hugging Face token", b"hf_" + b"a" * 34),
        ("Ray token", b"export RAY_AUTH_TOKEN=" + b"0" * 64),
    ],
    ids=lambda value: value if isinstance(value, str) else "planted",
)
def test_the_search_finds_what_is_planted(tmp_path, kind, file):
    layout = write_layout(tmp_path, {"code": {"/clean": b"-----BEGIN PRIVATE KEY-----\0", "/planted": file}})
    assert set(faults_of(layout, set())) == {(kind, "/planted")}
