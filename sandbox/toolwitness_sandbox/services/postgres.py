"""The PostgreSQL preset. A cluster is made and seeded once, and each cell gets a copy."""

import glob
import os
import re
import shutil
from dataclasses import replace

from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.services.kind import DATA, Host, Prepared, not_installed
from toolwitness_sandbox.services.postgres_client import PostgresClient
from toolwitness_sandbox.services.postgres_store import PostgresStore
from toolwitness_sandbox.services.samples import postgres_sample
from toolwitness_sandbox.spec import Contents, Entry, Launch, Program, Service
from toolwitness_sandbox.state import limits

_FOLDERS = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin")
_SEED_SECONDS = 300.0
_INIT = "/tmp/init.sql"
# No background job may write, and no file outside the data folder may come or go.
_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
dynamic_shared_memory_type = mmap
shared_buffers = 16MB
min_wal_size = 2MB
max_wal_size = 8MB
wal_level = minimal
max_wal_senders = 0
max_logical_replication_workers = 0
fsync = off
full_page_writes = off
autovacuum = off
log_checkpoints = off
"""
_SEED = f"""
set -e
bin=$1 user=$2 database=$3
export PGDATA={DATA} PGHOST=127.0.0.1 PGPORT=$4 PGUSER="$user"
"$bin/initdb" --username "$user" --auth trust --encoding UTF8 --no-locale --no-sync \\
    --wal-segsize 1 > /dev/null
printf '%s\\nport = %s\\n' "$5" "$PGPORT" >> "$PGDATA/postgresql.conf"
"$bin/pg_ctl" --wait --timeout 200 --log /tmp/log start > /dev/null ||
    {{ cat /tmp/log >&2; exit 1; }}
[ "$database" = postgres ] || "$bin/createdb" -- "$database"
export PGDATABASE="$database"
"$bin/psql" --no-psqlrc --quiet --set ON_ERROR_STOP=1 --file {_INIT} > /dev/null
"$bin/pg_ctl" --wait --timeout 200 stop > /dev/null
rm "$PGDATA/postmaster.opts"
find "$PGDATA" | wc -l
"""


def prepare(service: Service, host: Host) -> Prepared:
    folder = _programs(service)
    port, user = service.port or 5432, service.user or "postgres"
    database = service.database or "postgres"
    launch = resolve(Program(command=(f"{folder}/postgres",), directory="/"))
    seeding = ("/bin/sh", "-c", _SEED, "seed", folder, user, database, str(port), _SETTINGS)
    entries = _seed(service, host, replace(launch, argv=seeding))
    # The rows in these folders are read through SQL. Files beside them, as ALTER SYSTEM
    # writes, are watched like any other.
    inner = tuple(entry.path for entry in entries if entry.kind == "folder" and entry.path != DATA)
    start = host(
        replace(launch, argv=(*launch.argv, "-D", DATA)),
        Contents(entries=entries),
        tuple(path for path in inner if os.path.dirname(path) == DATA),
    )

    def store(cell: Cell) -> PostgresStore:
        return PostgresStore(lambda name: PostgresClient(cell.connect(port), user, name), database)

    return Prepared(service, port, start, store)


def _programs(service: Service) -> str:
    """The folder of the server on the PATH, or else of the newest that is installed."""
    found = [path for pattern in _FOLDERS for path in glob.glob(f"{pattern}/initdb")]
    found.sort(key=lambda path: [int(number) for number in re.findall(r"\d+", path)])
    if not (initdb := shutil.which("initdb") or (found and found[-1])):
        raise not_installed(service, "PostgreSQL", "postgresql", "postgresql-server")
    return os.path.dirname(os.path.realpath(initdb))


def _seed(service: Service, host: Host, launch: Launch) -> tuple[Entry, ...]:
    script = Entry(path=_INIT, content=(service.init or postgres_sample(service.name)).encode())
    cell = host(launch, Contents(entries=(script,)), (DATA,))()
    try:
        count = (cell.read_line(_SEED_SECONDS) or b"").strip()
        cell.stop()
        if not count.isdigit():
            raise _seeding_error(service, cell.stderr().strip() or "it took too long")
        entries = tuple(cell.collect(DATA))
    finally:
        cell.close()
    if len(entries) != int(count):
        raise SandboxError(
            f"The seeded database of the service {service.name} is larger than "
            f"{limits.FILE_BYTES >> 20} MiB or {limits.COLLECTED:,} files.",
            "Keep the schema and a few rows of each table in its `init`.",
        )
    return entries


def _seeding_error(service: Service, said: str) -> SandboxError:
    if error := re.search(rf"{_INIT}:(\d+): ((?:ERROR|error):.*)", said, re.DOTALL):
        return SandboxError(
            f"The `init` of the service {service.name} failed at line {error[1]}: {error[2]}",
            "Mend that statement. Make a dump with `pg_dump --no-owner --no-privileges`.",
        )
    return SandboxError(
        f"PostgreSQL could not be set up for the service {service.name}: {said[-1500:]}",
        "Check its `user`, `database` and `port`.",
    )
