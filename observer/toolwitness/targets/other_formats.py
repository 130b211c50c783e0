"""Files that describe a server, and that users take for a client's configuration."""

from pathlib import Path

from toolwitness.errors import UsageError
from toolwitness_policies.trace import JsonObject

_PACKAGE_KEYS = ("dependencies", "devDependencies", "scripts", "bin", "main", "bugs", "private")
_GIVE_COMMAND = "Put the command that starts the server after --"


def refuse_bundle(path: Path) -> None:
    if path.suffix.lower() in (".mcpb", ".dxt"):
        raise _refusal(path, "an MCP bundle", f"Unzip it. {_GIVE_COMMAND}.")


def refuse_other_formats(path: Path, document: JsonObject, *, has_servers: bool) -> None:
    """Their `url`s are links to sources, authors and APIs."""

    def has(*keys: str) -> bool:
        return any(key in document for key in keys)

    if has("openapi", "swagger", "asyncapi"):
        raise _refusal(path, "a description of an API", "Name it under `stubs` in a policy.")
    if has_servers or not isinstance(document.get("name", document.get("version")), str):
        return
    if has("manifest_version", "dxt_version", "mcpb_version"):
        raise _refusal(path, "an MCPB manifest", f"{_GIVE_COMMAND}: see its `server.mcp_config`.")
    if path.name == "server.json" or (has("packages", "remotes") and not has("lockfileVersion")):
        remedy = f"{_GIVE_COMMAND}, as in: -- npx -y PACKAGE. Or give one of its remotes to --url."
        raise _refusal(path, "a server.json for the MCP registry", remedy)
    if path.name == "package.json" or has(*_PACKAGE_KEYS):
        raise _refusal(path, "a package.json", f"{_GIVE_COMMAND}, as in: -- npm start")


def _refusal(path: Path, kind: str, remedy: str) -> UsageError:
    return UsageError(f"{path} is {kind}, not an MCP client's configuration.", remedy)
