"""A proxy on loopback that records requests and spoils the ones it is told to."""

import json
import threading
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    missing: int = 0  # bytes that are announced and never sent


# A fault takes the function that forwards the request, and gives the Reply, or None to hang up.
def lose_request(forward):
    return None


def lose_reply(forward):
    forward()


def cut_reply(forward):
    reply = forward()
    return replace(reply, body=reply.body[:-10], missing=10)


def answer(status, body=b"<html>not lacuna</html>", **headers):
    return lambda forward: Reply(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def problem(status, code):
    return json.dumps({"type": "about:blank", "title": "", "status": status, "code": code, "detail": "why"}).encode()


def rewrite(change):
    def fault(forward):
        reply = forward()
        return replace(reply, body=change(reply.body))

    return fault


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.requests.append((self.command, self.path, self.headers.get("Idempotency-Key")))

        def forward():
            upstream = HTTPConnection(proxy.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            got = upstream.getresponse()
            reply = Reply(got.status, got.read(), {"Content-Type": got.getheader("Content-Type", "")})
            upstream.close()
            return reply

        if reply := proxy.faults.pop(0)(forward) if proxy.faults else forward():
            self.send_response(reply.status)
            for name, value in {**reply.headers, "Content-Length": len(reply.body) + reply.missing}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass


class FlakyProxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = upstream.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
