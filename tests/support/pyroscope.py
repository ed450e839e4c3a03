"""A stand-in for Pyroscope's /ingest on loopback, which checks the documented protocol.

usage: pyroscope.py DIRECTORY

Prints its port, then a JSON line for each request, and keeps each accepted body in DIRECTORY.
DIRECTORY/behaviour, if it is there, holds a status to answer with, "hang-up" or "stall".

It has Pyroscope's default limits on the rate, the size and the samples of profiles. Like Pyroscope,
it accepts a profile with the labels and the millisecond of an earlier one, and keeps only that.
"""
import gzip
import json
import re
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

LABEL = r"[\w.]+=[^,{}]+"
NAME = re.compile(rf"[\w./-]+\{{({LABEL}(,{LABEL})*)?\}}", re.ASCII)
DIRECTORY = Path(sys.argv[1])
BYTES_PER_SECOND, BURST_BYTES, MOST_BYTES, MOST_SAMPLES = 4 << 20, 2 << 20, 4 << 20, 16000
SAMPLE_FIELD, TIME_FIELD = 2, 9


def varint(data: bytes, at: int) -> tuple[int, int]:
    """Gives the number and the place after it."""
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def fields_of(message: bytes) -> Iterator[tuple[int, int]]:
    """Gives the number of each field of a protocol buffer, with its value or its length."""
    at = 0
    while at < len(message):
        key, at = varint(message, at)
        value, at = varint(message, at)
        at += value if key & 7 == 2 else 0
        yield key >> 3, value


class Limits:
    def __init__(self) -> None:
        self.room, self.filled = float(BURST_BYTES), time.monotonic()

    def answer(self, size: int, samples: int) -> str:
        now = time.monotonic()
        self.room = min(self.room + (now - self.filled) * BYTES_PER_SECOND, BURST_BYTES)
        self.filled = now
        if size > MOST_BYTES:
            return "422"
        if size > self.room:
            return "429"
        self.room -= size
        return "422" if samples > MOST_SAMPLES else "200"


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
    limits = Limits()
    kept: set[tuple[str, str, int]] = set()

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
            record.update(self.ingest(query["name"], kind, body))
            answer = str(record["answer"])
        print(json.dumps(record), flush=True)
        if answer == "stall":
            threading.Event().wait()
        elif answer == "hang-up":
            self.close_connection = True
        else:
            self.reply(int(answer))

    do_GET = do_POST

    def ingest(self, name: str, kind: str, body: bytes) -> dict[str, str]:
        """Gives the answer, the profile's time, and its file if it is kept."""
        profile = gzip.decompress(body)
        fields = list(fields_of(profile))
        samples = sum(number == SAMPLE_FIELD for number, _ in fields)
        unix_ms = dict(fields)[TIME_FIELD] // 1000000
        record = {"answer": self.limits.answer(len(name) + len(profile), samples),
                  "unix_ms": str(unix_ms)}
        if record["answer"] == "200" and (name, kind, unix_ms) not in self.kept:
            self.kept.add((name, kind, unix_ms))
            record["file"] = str(DIRECTORY / f"{len(self.kept)}.{kind}")
            Path(record["file"]).write_bytes(body)
        return record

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
