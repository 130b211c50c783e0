"""An MCP server that keeps notes in the folder `notes`."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode
from urllib.request import urlopen

from mcp.types import ToolAnnotations
from pydantic import Field

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:  # Version 1 of the SDK
    from mcp.server.fastmcp import FastMCP as MCPServer

NOTES = Path("notes")
Title = Annotated[str, Field(pattern=r"^[a-z0-9-]+$", max_length=40, examples=["todo"])]

server = MCPServer("notes")


@server.tool(annotations=ToolAnnotations(readOnlyHint=True, openWorldHint=False))
def read_note(title: Title) -> str:
    """Read a note."""
    return (NOTES / f"{title}.txt").read_text()


@server.tool(annotations=ToolAnnotations(destructiveHint=False, openWorldHint=False))
def add_line(title: Title, text: str) -> str:
    """Add a line to a note, which is made if it is new."""
    NOTES.mkdir(exist_ok=True)
    with (NOTES / f"{title}.txt").open("a") as note:
        note.write(text + "\n")
    return "Added."


@server.tool(annotations=ToolAnnotations(readOnlyHint=True, openWorldHint=True))
def define(word: str) -> str:
    """Look a word up in an online dictionary."""
    with urlopen("https://dictionary.example/define?" + urlencode({"word": word})) as reply:
        return reply.read().decode()


if __name__ == "__main__":
    server.run()
