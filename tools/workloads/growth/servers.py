"""Makes real servers grow, and writes the truth about them as the growth program does.

usage: servers.py ROLE SOCKET TRUTH [--healthy]

The role `service` is a server itself. The others are clients, and print "ready" once their server
has grown for a moment.
"""

import asyncio
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from pacing import ROUNDS_PER_TRUTH, paced_rounds

WARM_ROUNDS = 150
# The functions of PostgreSQL that fill its caches of relations and of the catalogue.
CACHE_FUNCTIONS = "Relation|SearchCatCache|SearchSysCache"


class Client:
    def __init__(self, address: str, truth: str, healthy: bool) -> None:
        self.address = address
        self.truth = truth
        self.healthy = healthy

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self.address)
        return connection

    def write_truth(self, pid: int, held: Mapping[str, int]) -> None:
        with open(self.truth, "a", encoding="ascii") as file:
            print(json.dumps({"time": time.time(), "pid": pid, "anonymous": anonymous_bytes(pid),
                              "held": held}), file=file)


def anonymous_bytes(pid: int) -> int:
    _, resident, shared, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    return (int(resident) - int(shared)) * os.sysconf("SC_PAGE_SIZE")


def text(low: int, high: int) -> str:
    return random.randbytes(random.randint(low, high) // 2).hex()


def exchange(connection: socket.socket, commands: list[str]) -> str:
    """Sends commands to redis-server, and gives all their replies."""
    connection.sendall("\r\n".join([*commands, "PING", ""]).encode())
    replies = b""
    while not replies.endswith(b"+PONG\r\n"):
        replies += connection.recv(1 << 20) or sys.exit("the server has gone")
    return replies.decode()


def redis_figure(connection: socket.socket, section: str, name: str) -> int:
    return int(exchange(connection, [f"INFO {section}"]).partition(f"{name}:")[2].split()[0])


def load_redis(client: Client, function: str, commands: Iterator[list[str]]) -> None:
    """The truth is the server's own count of the bytes that it has allocated."""
    connection = client.connect()
    pid = redis_figure(connection, "server", "process_id")
    for number in paced_rounds(WARM_ROUNDS):
        usual = [f"SET page:{key % 2000} {text(60, 300)}\r\nGET page:{key % 1999}"
                 for key in range(number * 60, number * 60 + 60)]
        exchange(connection, usual + next(commands))
        if number % ROUNDS_PER_TRUTH == 0:
            client.write_truth(pid, {function: redis_figure(connection, "memory", "used_memory")})


def redis_keys(client: Client) -> None:
    """Sorted sets under keys that never expire. The twin uses its keys again."""
    keys = itertools.cycle(range(1000)) if client.healthy else itertools.count()
    load_redis(client, "zaddGenericCommand", (
        [command for key in itertools.islice(keys, 12)
         for command in (f"DEL cart:{key}", f"ZADD cart:{key} 1 {text(30, 60)} 2 {text(30, 60)}")]
        for _ in itertools.count()))


def redis_subscriber(client: Client) -> None:
    """A subscriber that never reads. The twin's does."""
    subscriber = client.connect()
    subscriber.sendall(b"SUBSCRIBE prices\r\n")

    def publications() -> Iterator[list[str]]:
        while True:
            yield [f"PUBLISH prices {text(200, 1200)}" for _ in range(15)]
            if client.healthy:
                subscriber.recv(1 << 20)

    load_redis(client, "publishCommand", publications())


def postgres_relations(client: Client) -> None:
    """One session that uses ever more views, each of which stays in its backend's caches. The twin
    uses the same few. The truth is the backend's anonymous memory."""
    with subprocess.Popen(["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-h", client.address, "-U",
                           "bench", "postgres"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, bufsize=1) as psql:
        def ask(statements: str) -> int:
            assert psql.stdin and psql.stdout
            print(statements, file=psql.stdin)
            return int(psql.stdout.readline())

        pid = ask("create table orders(id int primary key, price numeric, note text);"
                  "select pg_backend_pid();")
        for number in paced_rounds(WARM_ROUNDS):
            view = f"tenant_{number % 50 if client.healthy else number}"
            create = f"create view {view} as select * from orders where id > {number};"
            ask(f"{create if number < 50 or not client.healthy else ''}"
                f"select count(*) from {view};")
            ask(f"select count(*) from orders where id = {number};")
            if number % ROUNDS_PER_TRUTH == 0:
                client.write_truth(pid, {CACHE_FUNCTIONS: anonymous_bytes(pid)})


def service(client: Client) -> None:
    """Keeps uploads, which come from malloc, and lines of an audit log, which come from Python's
    own allocator."""
    uploads: list[bytearray] = []
    audit: list[str] = []
    held = {"keep_upload": 0, "audit_login": 0}

    def keep_upload() -> None:
        uploads.append(bytearray(random.randint(40_000, 100_000)))
        held["keep_upload"] += len(uploads[-1])

    def audit_login() -> None:
        for attempt in range(100):
            audit.append("%0300d" % attempt)
            held["audit_login"] += -(-sys.getsizeof(audit[-1]) // 16) * 16

    def handle(request: bytes) -> None:
        if request == b"upload\n":
            keep_upload()
        elif request == b"login\n":
            audit_login()
        elif request == b"search\n":
            json.loads(json.dumps([{"rank": rank, "title": "t" * 600} for rank in range(40)]))
        else:
            client.write_truth(os.getpid(), held)
        if client.healthy:
            uploads.clear()
            audit.clear()
            held.update(dict.fromkeys(held, 0))

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for request in reader:
            handle(request)
            writer.write(b".")

    async def listen() -> None:
        server = await asyncio.start_unix_server(serve, client.address)
        print("ready", flush=True)
        await server.serve_forever()

    asyncio.run(listen())


def service_load(client: Client) -> None:
    """Searches all the time, a burst of uploads every 2 s, and one of logins every 1.5 s."""
    connection = client.connect()
    for number in paced_rounds(WARM_ROUNDS):
        for request in (["search"] * 3 + ["upload"] * 3 * (number % 100 < 8) +
                        ["login"] * 2 * (number % 75 < 7) +
                        ["truth"] * (number % ROUNDS_PER_TRUTH == 0)):
            connection.sendall(f"{request}\n".encode())
            if not connection.recv(1):
                sys.exit("the server has gone")


ROLES = {role.__name__: role
         for role in (redis_keys, redis_subscriber, postgres_relations, service, service_load)}

if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in ROLES:
        sys.exit(__doc__)
    ROLES[sys.argv[1]](Client(sys.argv[2], sys.argv[3], "--healthy" in sys.argv[4:]))
