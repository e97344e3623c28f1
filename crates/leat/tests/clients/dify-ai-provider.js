import assert from "node:assert/strict";
import { generateText, streamText } from "ai";
import { createDifyProvider } from "dify-ai-provider";

// Without a base URL, the provider would call Dify's cloud.
const dify = createDifyProvider({ baseURL: new URL("/v1", process.env.LEAT_URL).href });
const model = (apiKey) => dify("any", { apiKey, logger: false });
const flow = model(process.env.FLOW_KEY);

async function streamed(options) {
  const errors = [];
  let text = "";
  for await (const piece of streamText({ ...options, onError: ({ error }) => errors.push(error.message) }).textStream) {
    text += piece;
  }
  return { text, errors };
}

const first = await generateText({ model: flow, prompt: "hi", headers: { "user-id": "ann" } });
assert.equal(first.text, "Heard hi (1)");
assert.equal(first.usage.totalTokens, 10);

const headers = { "user-id": "ann", "chat-id": first.providerMetadata.difyWorkflowData.conversationId };
assert.deepEqual(await streamed({ model: flow, prompt: "more", headers }), { text: "Heard more (2)", errors: [] });
assert.deepEqual(await streamed({ model: model(process.env.DESK_KEY), prompt: "hi" }), { text: "Heard hi", errors: [] });

assert.match((await streamed({ model: flow, prompt: "fail" })).errors.join(), /the model refuses/);
await assert.rejects(generateText({ model: model("made-up"), prompt: "hi" }), /the key is not known/);
console.log("done");
