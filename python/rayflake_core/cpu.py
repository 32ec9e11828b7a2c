"""The CPU that images are for, under each of its names. It has nothing to do with the CPU that rayflake runs on."""

from typing import NamedTuple


class Cpu(NamedTuple):
    # As `uname -m`, a wheel's tag and a marker have it.
    machine: str
    in_words: str
    # As an image's configuration and a Kubernetes node's label have it.
    oci: str
    conda_subdir: str
    # The name of glibc's loader, and the number in an ELF file's header.
    loader: str
    elf_machine: int
    # The level of instructions that every GPU node has, as `gcc -march` takes it. The newest glibc needs it.
    level: str

    @property
    def conda_triplet(self) -> str:
        """What conda-forge's compilers and their sysroot are named after."""
        return f"{self.machine}-conda-linux-gnu"


CPU = Cpu(
    machine="x86_64",
    in_words="x86-64",
    oci="amd64",
    conda_subdir="linux-64",
    loader="ld-linux-x86-64.so.2",
    elf_machine=62,
    level="x86-64-v3",
)
