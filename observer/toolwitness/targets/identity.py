"""How a server is named in a report."""

import shlex
from dataclasses import replace
from urllib.parse import urlsplit

from toolwitness.client.session import Session
from toolwitness.settings import Target
from toolwitness_policies.trace import Json, Server


def label_of(target: Target) -> str:
    if target.name:
        return target.name
    if target.url:
        return public_url(target.url)
    return shlex.join(filter(None, (target.image, *target.command)))


def public_url(url: str) -> str:
    """Without the user, password and query, where real credentials go."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def introduced(server: Server, session: Session) -> Server:
    """With what the server said of itself."""
    return replace(
        server,
        name=_text(session.server_info.get("name"), 200),
        version=_text(session.server_info.get("version"), 200),
        instructions=_text(session.greeting.get("instructions"), 100_000),
        protocol=session.protocol,
        transport=session.transport,
    )


def _text(value: Json, limit: int) -> str:
    return str(value)[:limit] if isinstance(value, str | int | float) else ""
