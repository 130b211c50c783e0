"""Resources and prompts, described as tools are, so that one audit serves all three."""

from collections.abc import Iterable

from toolwitness_policies.trace import JsonObject

RESOURCE = "resource:"
PROMPT = "prompt:"
ARGUMENTS = "toolwitness/arguments"
"""The key of their arguments' schema. It is no `inputSchema`: the server has promised none."""


def is_tool(manifest: JsonObject) -> bool:
    named_so = str(manifest.get("name")).startswith((RESOURCE, PROMPT))
    return not (named_so and ARGUMENTS in manifest and "inputSchema" not in manifest)


def is_template(name: str) -> bool:
    return name.startswith(RESOURCE) and "{" in name


def only_tools(listing: Iterable[JsonObject]) -> list[JsonObject]:
    return [manifest for manifest in listing if is_tool(manifest)]
