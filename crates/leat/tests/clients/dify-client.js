import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { ChatClient, CompletionClient } from "dify-client";

// Without a base URL, the client would call Dify's cloud.
const base = new URL("/v1", process.env.LEAT_URL).href;
const chat = new ChatClient(process.env.FLOW_KEY, base);

async function events(response) {
  const lines = (await text(response.data)).split("\n");
  return lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
}

const { data: parameters } = await chat.getApplicationParameters("ann");
assert.equal(parameters.user_input_form[0].file.variable, "doc");

const { data: first } = await chat.createChatMessage({}, "hi", "ann");
assert.equal(first.answer, "Heard hi (1)");
const conversation = first.conversation_id;

const form = new FormData();
form.append("user", "ann");
form.append("file", new Blob(["Dear diary"]), "notes.txt");
const { data: upload } = await chat.fileUpload(form);
const files = [{ type: "document", transfer_method: "local_file", upload_file_id: upload.id }];
const second = await events(await chat.createChatMessage({}, "more", "ann", true, conversation, files));
assert.equal(second.map((event) => event.answer ?? "").join(""), "Heard more (2)notes.txt");

await chat.messageFeedback(first.message_id, "like", "ann");
const { data: messages } = await chat.getConversationMessages("ann", conversation);
assert.deepEqual(
  messages.data.map((message) => [message.query, message.feedback]),
  [
    ["hi", { rating: "like", content: null }],
    ["more", null],
  ],
);
await chat.renameConversation(conversation, "Mine", "ann", false);
assert.equal((await chat.getConversations("ann")).data.data[0].name, "Mine");
await assert.rejects(chat.deleteConversation(conversation, "bob"), (error) => error.response.data.code === "not_found");
await chat.deleteConversation(conversation, "ann");
assert.deepEqual((await chat.getConversations("ann")).data.data, []);

const completion = new CompletionClient(process.env.FLOW_KEY, base);
assert.equal((await completion.createCompletionMessage({ query: "once" }, "ann")).data.answer, "Heard once (1)");

const job = new CompletionClient(process.env.JOB_KEY, base);
assert.deepEqual((await job.runWorkflow({ name: "Ada" }, "ann")).data.data.outputs, { text: "Heard Ada" });
assert.equal((await events(await job.runWorkflow({}, "ann", true))).at(-1).data.status, "succeeded");
console.log("done");
