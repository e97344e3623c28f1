import assert from "node:assert/strict";
import OpenAI from "openai";

// Without a base URL, the client would call OpenAI.
const baseURL = new URL("/v1", process.env.LEAT_URL).href;
const client = new OpenAI({ baseURL, apiKey: process.env.ADMIN_KEY });
const saying = (model, content) => ({ model, messages: [{ role: "user", content }] });

assert.deepEqual(
  (await client.models.list()).data.map((model) => model.id),
  ["desk", "flow"],
);

const completion = await client.chat.completions.create(saying("flow", "hi"));
assert.equal(completion.choices[0].message.content, "Heard hi (1)");

const stream = client.chat.completions.stream({ ...saying("desk", "hi"), stream_options: { include_usage: true } });
const whole = await stream.finalChatCompletion();
assert.deepEqual([whole.choices[0].message.content, whole.usage.total_tokens], ["Heard hi", 10]);

await assert.rejects(client.chat.completions.stream(saying("flow", "fail")).done(), /the model refuses/);
await assert.rejects(client.chat.completions.create(saying("job", "hi")), OpenAI.NotFoundError);
await assert.rejects(new OpenAI({ baseURL, apiKey: "made-up" }).models.list(), OpenAI.AuthenticationError);
console.log("done");
