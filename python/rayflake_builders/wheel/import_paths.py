"""Where an editable install is imported from.

The code layer lists those folders itself, so that the code of a job that is uploaded can take their place. So they are
taken out of the backend's own .pth files and import hooks.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from rayflake_core.trees import copy_file, files_under


def _roots_of_finder(finder: Path) -> tuple[list[Path], bool]:
    """For setuptools' hook. With whether they say all: a folder may be imported under another name."""
    tables = re.findall(r"(?m)^(?:MAPPING|NAMESPACES)\b.*? = (\{.*\})$", finder.read_text())
    roots, is_plain = [], bool(tables)
    for name, places in (pair for table in tables for pair in ast.literal_eval(table).items()):
        ending = "/" + name.replace(".", "/")
        for place in [places] if isinstance(places, str) else places:
            is_plain &= place.endswith(ending)
            roots += [Path(place.removesuffix(ending))] * place.endswith(ending)
    return roots, is_plain


def _roots_of_hook(hook: Path) -> tuple[list[Path], bool]:
    """With whether the hook is needless beside them."""
    if hook.name.startswith("__editable___"):
        return _roots_of_finder(hook)
    # It joins what CMake made to the source, as `merge_into` does. Its .pth file lists the folders too.
    return [], "ScikitBuildRedirectingFinder" in hook.read_text()


def take_roots(site_packages: Path, source: Path) -> list[Path]:
    """Those below `source`."""
    roots = []
    for file in sorted([*site_packages.glob("*.pth"), *site_packages.glob("*.start")]):
        kept = []
        for line in file.read_text().splitlines():
            named = re.match(r"(?:import )?(\w*editable\w*)", line)
            if named and (hook := site_packages / f"{named[1]}.py").exists():
                found, is_needless = _roots_of_hook(hook)
            else:
                is_needless = Path(line.strip()).is_relative_to(source)
                found = [Path(line.strip())] * is_needless
            roots += found
            kept += [line] * (bool(line.strip()) and not is_needless)
        file.write_text("".join(f"{line}\n" for line in kept))
        if not kept:
            file.unlink()
    for hook in site_packages.glob("*editable*.py"):
        if _roots_of_hook(hook)[1]:
            hook.unlink()
    return list(dict.fromkeys(root.resolve() for root in roots))


def source_root(top: Path, package_folder: Path) -> Path | None:
    """The folder that holds the source of a package or module that a wheel has a copy of."""
    modules = [file for file in (files_under(top) if top.is_dir() else [top]) if file.suffix == ".py"]

    def modules_in(root: Path) -> int:
        pairs = ((module, root / module.relative_to(top.parent)) for module in modules)
        return sum(source.is_file() and source.read_bytes() == module.read_bytes() for module, source in pairs)

    if not modules:
        return None
    # An example or a test may have a folder of the same name, with the same empty __init__.py.
    candidates = sorted(package_folder.rglob(top.name), key=lambda found: (len(found.parts), found))
    best = max((candidate.parent for candidate in candidates), key=modules_in, default=None)
    return best if best and modules_in(best) else None


def merge_into(roots: list[Path], site_packages: Path, package_folder: Path) -> Iterator[Path]:
    """Leaves one copy of each package: its source, with what the build made beside it. Yields their roots."""
    for top in sorted(site_packages.iterdir()):
        if roots:
            root = next((each for each in roots if (each / top.name).is_dir() and top.is_dir()), None)
        else:
            root = source_root(top, package_folder)
        if root:
            yield root
            for file in list(files_under(top)) if top.is_dir() else [top]:
                copy_file(file, root / file.relative_to(site_packages))
                file.unlink()
