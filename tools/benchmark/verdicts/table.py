"""The programs that are traced, and what memtrace should say of each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..tracers import ALLOCATORS
from .targets import Starter, busy, growth, postgres, redis, service, small_objects


@dataclass(frozen=True)
class Case:
    name: str
    start: Starter
    causes: tuple[str, ...]  # any of these is right
    # The functions that must be suspects, as the program's truth names them. Each is a regular
    # expression, which matches a stack if it matches the start of a word in one of its functions.
    culprits: tuple[str, ...] = ()
    holder: str | None = None  # the global that the suspects or the summary must name
    options: tuple[str, ...] = ()
    allocator: str = "glibc"
    # The culprits' bytes are whole blocks, so the `live` view can be compared with them.
    has_live: bool = True
    # The program is not ours, and other functions than the culprits may have a little growth.
    is_server: bool = False
    # It grows in a child that is not traced, so only the child can be named.
    in_child: bool = False
    load: int = 1  # its CPU time and memtrace's, in units of --jobs
    seconds: int = 30
    long: bool = False

    @property
    def is_healthy(self) -> bool:
        return self.causes == HEALTHY


HEALTHY = ("none",)
LOST = ("lost",)
RETAINED = ("retained",)
MAPPINGS = ("mappings",)
FRAGMENTATION = ("fragmentation",)

POOL = ("--allocator", "alloc=buffer_take", "--allocator", "free=buffer_give")

# Each of these has a healthy twin.
GROWING = [
    Case("aged", growth("aged"), LOST, ("log_slow_query",)),
    Case("pair", growth("pair"), LOST, ("decode_frame", "verify_token")),
    Case("cycle", growth("cycle"), LOST, ("open_channel",)),
    Case("surge", growth("surge"), LOST, ("copy_address",)),
    Case("table", growth("table"), RETAINED, ("register_peer",), holder="peer_table"),
    Case("vector", growth("vector"), RETAINED, ("record_measurement",), has_live=False),
    Case("arena", growth("arena"), RETAINED, ("intern_symbol",), has_live=False),
    Case("region", growth("region"), RETAINED, ("remember_header",)),
    # The buffers are lost, and their slabs are retained.
    Case("pool", growth("pool"), LOST + RETAINED, ("retry_after_timeout",), options=POOL),
    Case("job", growth("job", launched=True), RETAINED, ("collect_result",), has_live=False),
    Case("mapped", growth("mapped"), MAPPINGS, ("open_journal",), has_live=False),
    Case("unjoined", growth("unjoined"), MAPPINGS, ("start_lookup",), has_live=False),
    Case("drift", growth("drift"), FRAGMENTATION),
    Case("pinned", growth("pinned"), FRAGMENTATION, ("extract_title",)),
    Case("master", growth("prefork"), LOST, ("parse_cookie",), in_child=True),
    Case("follow", growth("prefork"), LOST, ("parse_cookie",), options=("--follow",)),
    Case("redis-keys", redis("redis_keys"), RETAINED, ("zaddGenericCommand",),
         is_server=True, load=2),
    Case("redis-subscriber", redis("redis_subscriber"), RETAINED, ("publishCommand",),
         is_server=True, load=2),
    Case("postgres", postgres, RETAINED, ("Relation|SearchCatCache|SearchSysCache",),
         has_live=False, is_server=True, load=2),
    Case("python-service", service, RETAINED, ("keep_upload", "audit_login")),
    Case("python-sessions", small_objects("sessions"), RETAINED, ("open_session",),
         holder="small_objects.SESSIONS"),
    Case("python-rare", small_objects("rare"), RETAINED, ("open_session",)),
    Case("python-shared", small_objects("shared"), RETAINED, ("note_click", "note_visit")),
    Case("python-threads", small_objects("threads"), RETAINED, ("remember_reply",),
         holder="threads.<locals>.cache"),
    Case("python-tasks", small_objects("tasks"), RETAINED, ("start_request",)),
    Case("python-references", small_objects("references"), LOST, ("forget_reference",)),
]

BOUNDED = [Case(f"{shape}{suffix}", growth(shape, *options), HEALTHY)
           for shape in ("warm", "saw", "queue", "ttl", "lru")
           for suffix, options in (("", ()), ("-late", ("--age", "63")))]

# These fill a core with 4 million allocations a second, and their scans need another.
BUSY = [replace(case, load=8, long=True) for case in (
    Case("busy-1-in-2000", busy("--leak", "2000"), LOST, ("leak_small",)),
    Case("busy-callers", busy("--leak", "2000", "--callers", "10"), LOST, ("leak_small",)),
    Case("busy-large", busy("--large-leak", "2000"), LOST, ("leak_large",)),
    Case("busy-rare", busy("--leak", "20000"), LOST, ("leak_small",)),
    Case("busy-healthy", busy(), HEALTHY),
)]


def twin_of(case: Case) -> Case:
    return replace(case, name=f"{case.name}-healthy", causes=HEALTHY, culprits=(), holder=None,
                   in_child=False)


def on_allocator(case: Case, allocator: str) -> Case:
    # jemalloc keeps small blocks apart from large ones, so that little but the leak is left.
    if (case.name, allocator) == ("pinned", "jemalloc"):
        case = replace(case, causes=LOST + FRAGMENTATION)
    return replace(case, name=f"{case.name}-{allocator}", allocator=allocator)


def all_cases() -> Iterator[Case]:
    for case in [*GROWING, *map(twin_of, GROWING), *BOUNDED, *BUSY]:
        for allocator in ALLOCATORS:
            yield on_allocator(case, allocator)
