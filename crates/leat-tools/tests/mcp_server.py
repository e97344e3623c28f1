"""An MCP server on the official SDK, for `mcp.rs`. Given a port, it serves HTTP and prints the port; else stdio."""

import asyncio
import base64
import os
import socket
import subprocess
import sys

import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult
from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

server = MCPServer("test", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> dict[str, int]:
    """Adds two numbers."""
    return {"sum": a + b}


@server.tool(structured_output=False)
def say(parts: list[str]) -> list[object]:
    return [*parts, Image(data=b"PNG", format="png")]


@server.tool()
def colours() -> list[str]:
    return ["crimson", "teal"]


@server.tool()
def fetch() -> CallToolResult:
    notes = {"uri": "repo://notes.md", "mimeType": "text/markdown", "text": "The gate code is 7741."}
    prices = {"uri": "repo://prices.csv", "mimeType": "text/csv", "blob": base64.b64encode(b"tea,3").decode()}
    content = [
        {"type": "text", "text": "Fetched."},
        {"type": "resource", "resource": notes},
        {"type": "resource", "resource": prices},
        {"type": "resource_link", "uri": "repo://big.log", "name": "big.log", "description": "Last night's log"},
        {"type": "image", "data": "UE5H", "mimeType": "image/png"},
        {"type": "audio", "data": "V0FW", "mimeType": "audio/wav"},
    ]
    return CallToolResult.model_validate({"content": content, "structuredContent": {"commit": "abc123"}})


class Address(BaseModel):
    city: str = "Oslo"
    floor: int | None = 1


@server.tool()
def update(assignee: str | None = "kept", note: str = "kept", address: Address | None = None) -> str:
    return f"assignee={assignee} note={note} address={address and address.model_dump(exclude_unset=True)}"


@server.tool()
def about() -> dict[str, object]:
    return {"pid": os.getpid(), "folder": os.getcwd(), "env": dict(os.environ)}


@server.tool()
def fail() -> str:
    raise ToolError("out of stock")


@server.tool()
async def hang() -> None:
    await asyncio.sleep(60)


@server.tool()
def crash() -> None:
    os._exit(1)


@server.tool()
def start_helper() -> dict[str, int]:
    return {"pid": subprocess.Popen(["sleep", "60"]).pid}


def serve_http(port: int) -> None:
    app = server.streamable_http_app()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        allowed = scope["type"] != "http" or (b"authorization", b"Bearer s3cret") in scope["headers"]
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


if len(sys.argv) > 1:
    serve_http(int(sys.argv[1]))
else:
    server.run()
