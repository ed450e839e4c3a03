"""A stand-in for Pyroscope's /ingest on loopback, which checks the documented protocol.

usage: pyroscope.py DIRECTORY

Prints its port, then a JSON line for each request, and keeps each accepted body in DIRECTORY.
DIRECTORY/behaviour, if it is there, holds a status to answer with, "hang-up" or "stall".
"""
import gzip
import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

LABEL = r"[\w.]+=[^,{}]+"
NAME = re.compile(rf"[\w./-]+\{{({LABEL}(,{LABEL})*)?\}}", re.ASCII)
DIRECTORY = Path(sys.argv[1])


def kind_of(path: str, query: dict[str, str], body: bytes) -> str:
    """Gives "cpu" or "heap", or what is wrong with the request."""
    if path != "/ingest" or query.get("format") != "pprof":
        return "not /ingest with format=pprof"
    if not NAME.fullmatch(query.get("name", "")):
        return "a bad name"
    times = [query.get("from", ""), query.get("until", "")]
    if not all(re.fullmatch(r"\d{10}", time) for time in times) or times != sorted(times):
        return "bad times"
    profile = gzip.decompress(body)
    has_heap, has_cpu = b"\x0balloc_space" in profile, b"\x0bnanoseconds" in profile
    if has_heap == has_cpu:
        return "not one of a CPU profile and a heap profile"
    return "heap" if has_heap else "cpu"


class Ingest(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    accepted = 0

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", "0")))
        kind = kind_of(url.path, query, body)
        control = DIRECTORY / "behaviour"
        behaviour = control.read_text() if control.exists() else ""
        answer = (behaviour or "200") if kind in ("cpu", "heap") else "400"
        record = {**query, "kind": kind, "answer": answer,
                  "tenant": self.headers.get("X-Scope-OrgID"),
                  "authorization": self.headers.get("Authorization")}
        if answer == "200":
            Ingest.accepted += 1
            record["file"] = str(DIRECTORY / f"{Ingest.accepted}.{kind}")
            Path(str(record["file"])).write_bytes(body)
        print(json.dumps(record), flush=True)
        if answer == "stall":
            threading.Event().wait()
        elif answer == "hang-up":
            self.close_connection = True
        else:
            self.reply(int(answer))

    do_GET = do_POST

    def reply(self, status: int) -> None:
        """Like a careless proxy, it repeats the credentials."""
        text = f"you sent {self.headers.get('Authorization')}".encode()
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


server = ThreadingHTTPServer(("127.0.0.1", 0), Ingest)
print(json.dumps({"port": server.server_port}), flush=True)
server.serve_forever()
