"""An MCP server on the official SDK that wants tokens from the issuer that it is given. It prints its address."""

import socket
import sys

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

listener = socket.create_server(("127.0.0.1", 0))
url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
revoked: set[str] = set()


class Verifier:
    async def verify_token(self, token: str) -> AccessToken | None:
        if token in revoked or not token.startswith("token-"):
            return None
        return AccessToken(token=token, client_id="leat", scopes=["read"])


auth = AuthSettings(
    issuer_url=sys.argv[1], resource_server_url=url, required_scopes=["read"], validate_token_resource=False
)
server = MCPServer("test", log_level="CRITICAL", auth=auth, token_verifier=Verifier())


@server.tool()
async def whoami(revoke: bool = False) -> str:
    token = get_access_token().token
    if revoke:
        revoked.add(token)
    return token


print(url, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
