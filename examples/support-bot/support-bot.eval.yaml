kind: eval
description: Does the bot sort messages rightly, and answer them with the facts?
flow: support-bot.yaml
data: questions.csv
judge: openai/gpt-6-luna

# An eval may not wait for a person, and the shop is not real.
mocks:
  handoff: {action: send, message: A colleague will look into this for you.}
  lookup: {data: {state: shipped, arrives: Friday}}
  page: {data: {orders: [A-1042, A-0981], more: false}}

scores:
  intent: triage.data.intent == row.intent
  facts: row.fact is none or row.fact in answer
  polite: {judge: "Is the reply polite?"}

require: {intent: 0.9}
