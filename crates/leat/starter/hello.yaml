kind: chatflow
name: hello
description: Greets someone. Given a question, it also asks a model.

inputs:
  name: {type: string, default: world}
  question: {type: string, required: false}

steps:
  # This step needs a model: set one in leat.toml, or pass --model.
  - id: reply
    type: llm
    if: inputs.question
    prompt: "Answer in one sentence: {{ inputs.question }}"

answer: |-
  {{ env.GREETING }}, {{ inputs.name | trim | title }}!
  {{ reply.text }}
