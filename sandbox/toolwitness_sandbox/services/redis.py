"""The Redis preset. Valkey serves as well."""

import shutil
from dataclasses import replace

from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.services.kind import DATA, Host, Prepared, not_installed
from toolwitness_sandbox.services.redis_client import RedisClient
from toolwitness_sandbox.services.redis_store import RedisStore
from toolwitness_sandbox.services.samples import redis_sample
from toolwitness_sandbox.spec import Contents, Program, Service


def prepare(service: Service, host: Host) -> Prepared:
    if not (program := shutil.which("redis-server") or shutil.which("valkey-server")):
        raise not_installed(service, "Redis", "redis-server", "valkey")
    port = service.port or 6379
    launch = resolve(Program(command=(program,), directory="/"))
    options = ("--port", str(port), "--bind", "127.0.0.1", "--save", "", "--logfile", "/dev/stderr")
    launch = replace(launch, argv=(*launch.argv, *options), workdir=DATA)
    init = service.init or redis_sample(service.name)

    def store(cell: Cell) -> RedisStore:
        return RedisStore(lambda: RedisClient(cell.connect(port)), service.name, init)

    return Prepared(service, port, host(launch, Contents(), ()), store)
