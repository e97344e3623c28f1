kind: chatflow
name: hello
description: Greets someone. Given a question, it also asks a model.

inputs:
  name: {type: string, default: world}
  question: {type: string, required: false}

steps:
  - id: greet
    type: template-transform
    template: "{{ greeting }}, {{ name | trim | title }}!"
    variables:
      greeting: "{{ env.GREETING }}"
      name: "{{ inputs.name }}"

  # This part needs a model: set one in leat.toml, or pass --model.
  - id: asked
    branch:
      when: {left: "{{ inputs.question }}", op: not empty}
      then:
        - id: reply
          type: llm
          prompt: "Answer in one sentence: {{ inputs.question }}"

answer: |-
  {{ greet.output }}
  {{ reply.text }}
