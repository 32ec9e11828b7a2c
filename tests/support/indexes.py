"""Package indexes on loopback. The one with PyTorch's layout is a stand-in, since that index cannot be reached."""

import base64
import hashlib
import io
import tarfile
from http.server import SimpleHTTPRequestHandler
from urllib.parse import quote

from support.projects import make_wheel


def make_source_archive(folder, file, name, version, *, requires=()):
    """One whose metadata needs no build."""
    files = {
        "PKG-INFO": f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        "setup.py": "import setuptools; setuptools.setup()",
    }
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / file, f"w:{file.rpartition('.')[2]}") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return folder / file


def write_pages(site):
    """Makes an index of a folder that has each package's files in a folder of its name."""
    for folder in site.iterdir():
        files = sorted(file for file in folder.iterdir() if file.name != "index.html")
        links = (
            f'<a href="{quote(each.name)}#sha256={hashlib.sha256(each.read_bytes()).hexdigest()}">.</a>'
            for each in files
        )
        (folder / "index.html").write_text("\n".join(links))
    return site


def publish_like_pytorch(site, name, version, files, **options):
    """Its pages lie under /whl/cu128/NAME/ and give no hash, and its files lie beside those folders."""
    wheel = make_wheel(site / "whl/cu128", name, version, files, **options)
    page = site / "whl/cu128" / name / "index.html"
    page.parent.mkdir(exist_ok=True)
    with page.open("a") as links:
        links.write(f'<a href="/whl/cu128/{quote(wheel.name)}">{wheel.name}</a><br/>\n')
    return wheel


def asking_for(user, password):
    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}":
                return super().send_head()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="index"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return None

    return Handler
