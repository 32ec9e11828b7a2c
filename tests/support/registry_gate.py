"""A stand-in for a hosted registry's rules and faults: a proxy in front of the real registry. It is a program.

It reads its rules from a JSON file at each request, and adds the request to a log beside that file.

    login      USER:PASSWORD, which every request then needs
    tokens     with `login`: it is exchanged for a token, which holds for the scopes that were asked for
    expiry     with `login`: any other login is answered with 403, as ECR answers one that has expired
    immutable  a pattern of the tags that may be written once only
    types      the media types that a manifest may name
    denied     a pattern of the requests, as "METHOD PATH", that the user's policy doesn't allow
    no_mounts  a request to mount a blob starts an upload
    storage    the bytes of a blob are at another address, which is signed for one method and takes no login
    faults     a list. Each has a pattern `of` requests, and what to `do` to the first so many `times`:
                 "drop", "hang", "halve" (either body), a status, or {"remove": FILE} before going on
"""

import base64
import json
import re
import ssl
import sys
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


class Gate(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        self.rules, self.request_line = json.loads(self.server.rules.read_text()), f"{self.command} {self.path}"
        self.body = self.read_body()
        fault = self.fault()
        if self.path.startswith("/token"):
            self.give_token()
        elif self.path.startswith("/storage/"):
            self.serve_storage()
        elif self.rules.get("expiry") and self.headers["Authorization"] and not self.has_login():
            self.refuse(403, "DENIED", "the token has expired")
        elif challenge := self.challenge():
            self.refuse(401, "UNAUTHORIZED", "authentication required", {"WWW-Authenticate": challenge})
        elif refusal := self.refusal():
            self.refuse(*refusal)
        elif fault:
            self.falter(fault)
        elif self.rules.get("storage") and re.match(r"(GET|HEAD) .*/blobs/sha256:", self.request_line):
            port = self.server.server_address[1]
            self.answer(307, {"Location": f"http://localhost:{port}/storage/{self.command}{self.path}"}, b"")
        else:
            self.answer(*self.forward())

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = handle_any

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def fault(self):
        log = self.server.rules.with_suffix(".log")
        with self.server.logging, log.open("a+") as file:
            print(self.request_line, *filter(None, [self.headers["Range"], self.headers["Content-Range"]]), file=file)
            file.seek(0)
            lines = file.readlines() if "faults" in self.rules else []
        for fault in (each for each in self.rules.get("faults", []) if re.match(each["of"], self.request_line)):
            if sum(bool(re.match(fault["of"], line)) for line in lines) <= fault.get("times", 1):
                return fault
        return None

    def has_login(self):
        return self.headers["Authorization"] == f"Basic {base64.b64encode(self.rules['login'].encode()).decode()}"

    def challenge(self):
        if not self.rules.get("tokens"):
            return None if "login" not in self.rules or self.has_login() else 'Basic realm="gate"'
        found = re.match("/v2/(.*)/(blobs|manifests|tags)/", self.path)
        actions = "pull" if self.command in ("GET", "HEAD") else "pull,push"
        scope = f"repository:{found[1]}:{actions}" if found else ""
        kind, _, token = (self.headers["Authorization"] or "").partition(" ")
        if kind == "Bearer" and scope in token:
            return None
        # Gitea offers both.
        return f'Bearer realm="http://{self.headers["Host"]}/token",service="gate",scope="{scope}", Basic realm="gate"'

    def give_token(self):
        if not self.has_login():
            return self.refuse(401, "UNAUTHORIZED", "wrong password")
        scopes = parse_qs(urlsplit(self.path).query).get("scope", [])
        return self.answer(200, {}, json.dumps({"token": ";".join(["for", *scopes])}).encode())

    def serve_storage(self):
        _, _, method, path = self.path.split("/", 3)
        if method != self.command or self.headers["Authorization"]:
            return self.refuse(403, "SignatureDoesNotMatch", "it is signed for another request")
        return self.answer(*self.forward(path=f"/{path}"))

    def refusal(self):
        if re.match(self.rules.get("denied", "$^"), self.request_line):
            return 403, "DENIED", "no identity-based policy allows this action"
        if not (found := re.fullmatch(r"PUT .*/manifests/(.+)", self.request_line)):
            return None
        if "types" in self.rules:
            for unknown in set(re.findall(r'"mediaType": ?"(.*?)"', self.body.decode())) - set(self.rules["types"]):
                return 400, "MANIFEST_INVALID", f"unknown media type: {unknown}"
        if ":" not in found[1] and re.fullmatch(self.rules.get("immutable", ""), found[1]):
            kinds = ", ".join(f"application/vnd.oci.image.{kind}.v1+json" for kind in ("manifest", "index"))
            if self.forward("HEAD", body=b"", headers={"Accept": kinds})[0] == 200:
                return 400, "TAG_INVALID", f"the tag {found[1]} exists and cannot be overwritten"
        return None

    def falter(self, fault):
        action = fault["do"]
        if isinstance(action, int):
            return self.refuse(action, "UNAVAILABLE", "come back later", fault.get("headers"))
        if isinstance(action, dict):
            Path(action["remove"]).unlink()
            return self.answer(*self.forward())
        self.close_connection = True
        if action == "hang":
            time.sleep(60)
        elif action == "halve" and self.command == "PATCH":
            # Later registries tell an upload's state at its first address. This one does so only at its latest.
            self.server.moved[self.path] = self.forward(body=self.body[: len(self.body) // 2])[1]["Location"]
        elif action == "halve":
            status, headers, body = self.forward()
            self.answer(status, headers, body[: len(body) // 2])
        return None

    def forward(self, method=None, path=None, body=None, headers=None):
        path = path or self.path
        if self.rules.get("no_mounts") and "mount=" in path:
            path = path.partition("?")[0]
        if self.command == "GET" and path in self.server.moved:
            path = "/v2/" + self.server.moved[path].partition("/v2/")[2]
        names = (name for name in self.headers if name not in ("Transfer-Encoding", "Content-Length"))
        own = {name: ", ".join(self.headers.get_all(name)) for name in names} | {"Connection": "close"}
        own["X-Forwarded-Proto"] = self.server.scheme
        connection = HTTPConnection(self.server.registry)
        connection.request(method or self.command, path, self.body if body is None else body, own | (headers or {}))
        with connection.getresponse() as response:
            return response.status, dict(response.headers), response.read()

    def refuse(self, status, code, message, headers=None):
        body = json.dumps({"errors": [{"code": code, "message": message}]}).encode()
        self.answer(status, (headers or {}) | {"Content-Type": "application/json"}, body)

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if name not in ("Transfer-Encoding", "Connection"):
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    address, registry, rules, *certificate = sys.argv[1:]
    host, _, port = address.partition(":")
    server = Server((host, int(port)), Gate)
    server.registry, server.rules, server.moved, server.logging = registry, Path(rules), {}, threading.Lock()
    server.scheme = "https" if certificate else "http"
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print("listening", flush=True)
    server.serve_forever()
