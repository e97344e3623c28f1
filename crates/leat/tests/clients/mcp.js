import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

async function connect(key) {
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL("/mcp", process.env.LEAT_URL), { requestInit }));
  return client;
}

const names = async (client) => (await client.listTools()).tools.map((tool) => tool.name);

const app = await connect(process.env.FLOW_KEY);
assert.deepEqual(await names(app), ["test"]);
assert.equal((await app.callTool({ name: "test", arguments: { query: "hi" } })).structuredContent.answer, "Heard hi (1)");
assert.equal((await app.callTool({ name: "test", arguments: { query: "fail" } })).isError, true);
await assert.rejects(app.callTool({ name: "list_agents", arguments: {} }), /there is no tool/);
await app.close();

const admin = await connect(process.env.ADMIN_KEY);
assert.deepEqual(await names(admin), ["check_flow", "list_agents", "get_agent", "update_agent", "desk", "test"]);
const updated = await admin.callTool({ name: "update_agent", arguments: { name: "desk", soul: "Mira" } });
assert.equal(updated.structuredContent.revision, 2);
assert.equal((await admin.callTool({ name: "desk", arguments: { query: "hi" } })).structuredContent.answer, "Heard hi");
await admin.close();

await assert.rejects(connect("made-up"), /unauthorized/);
console.log("done");
