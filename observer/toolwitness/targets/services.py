"""The policy's `services`, as the sandbox takes them, and what the audit learns of them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness_policies.errors import PolicyError
from toolwitness_policies.policy.model import Policy, ServiceSection
from toolwitness_policies.ports import PRESET_PORTS
from toolwitness_policies.text_file import read_text
from toolwitness_sandbox.interface import Cell
from toolwitness_sandbox.spec import Service
from toolwitness_sandbox.world.facts import Table, World

_MAX_INIT_BYTES = 16 << 20


def services_from(policy: Policy) -> tuple[Service, ...]:
    services = [_service(name, section, policy.folder) for name, section in policy.services.items()]
    ports: dict[int | None, str] = {}
    for service in services:
        if (first := ports.setdefault(service.port, service.name)) != service.name:
            raise UsageError(
                f"The services {first} and {service.name} both use port {service.port}.",
                "Give one of them another `port`.",
            )
    return tuple(services)


def with_tables(world: World, services: Sequence[Service], cell: Cell) -> World:
    """The world with each service's tables, or keys, among its first project's databases."""
    databases = {}
    for service in services:
        for entry in cell.collect(f"service:{service.name}"):
            databases[entry.path] = tuple(
                Table(
                    name=table["name"],
                    columns=tuple(map(tuple, table["columns"])),
                    rows=tuple(map(tuple, table["rows"])),
                )
                for table in json.loads(entry.content)
            )
    if not databases:
        return world
    first, *others = world.projects
    return replace(world, projects=(replace(first, databases=databases | first.databases), *others))


def _service(name: str, section: ServiceSection, directory: str) -> Service:
    port = section.port or PRESET_PORTS.get(section.preset or "")
    if port is None:
        raise UsageError(
            f"The service {name} has a `command` but no `port`.",
            "Say where it listens, as in {command: [memcached], port: 11211}.",
        )
    return Service(
        name=name,
        preset=section.preset,
        port=port,
        init=_read_init(name, section.init) if section.init else "",
        user=section.user,
        database=section.database,
        command=section.command,
        ready=section.ready,
        snapshot=section.snapshot,
        directory=directory,
    )


def _read_init(name: str, path: str) -> str:
    try:
        text = read_text(Path(path), _MAX_INIT_BYTES)
    except PolicyError as error:
        raise UsageError(f"The `init` of the service {name}: {error.cause}", error.remedy) from None
    if "\0" in text:
        remedy = "For PostgreSQL, use `pg_dump --format plain --encoding UTF8`."
        raise UsageError(f"The `init` of the service {name}: {path} is not UTF-8 text.", remedy)
    # An empty file asks for an empty service, where no file asks for the sample data.
    return text.removesuffix("\n") + "\n"
