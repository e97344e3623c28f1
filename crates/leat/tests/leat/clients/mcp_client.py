"""Makes calls with the official MCP client, and prints what it saw. It takes the calls as JSON, then a command."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[2], args=sys.argv[3:], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        results = []
        for name, arguments in json.loads(sys.argv[1]):
            result = await session.call_tool(name, arguments)
            results.append({"error": result.content[0].text} if result.is_error else result.structured_content)
    print(json.dumps({"tools": tools, "results": results}))


asyncio.run(main())
