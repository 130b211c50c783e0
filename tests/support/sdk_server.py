"""A server on the official SDK, 1.x or 2.x: `sdk_server.py [stdio|streamable-http|sse PORT]`."""

import sys
from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

try:
    from mcp.server.mcpserver import Context, MCPServer
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("sdk-server", instructions="Adds numbers.")


class Confirmation(BaseModel):
    sure: bool
    copies: int = Field(ge=3, le=5)
    reason: str = Field(min_length=12)


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return f"in {region}"


@server.tool()
async def confirm(ctx: Context) -> str:
    answer = await ctx.elicit("Go on?", Confirmation)
    return f"{answer.action} {answer.data.sure} {answer.data.copies}"


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="extra")
    if hasattr(ctx, "notify_tools_changed"):
        await ctx.notify_tools_changed()
    await ctx.session.send_tool_list_changed()
    return "grown"


if __name__ == "__main__":
    transport, *port = sys.argv[1:] or ["stdio"]
    options = {"port": int(port[0])} if port else {}
    if port and hasattr(server.settings, "port"):
        server.settings.port = options.pop("port")
    server.run(transport, **options)
