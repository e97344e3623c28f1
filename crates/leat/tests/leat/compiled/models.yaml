# inputs: {"rules": "Be brief"}
# inputs: {}
kind: chatflow
name: models
inputs: {rules: {type: string, required: false}}
steps:
  - id: sort
    type: llm
    prompt: '[[say]]{"intent": "refund", "items": [{"sku": "x1"}]}'
    schema:
      type: object
      properties: {intent: {type: string}, items: {type: array}, note: {type: string}}
      required: [intent, items]
  - id: route
    label: Is it a refund?
    branch:
      when: {left: "{{ sort.data.intent }}", op: is, right: refund}
      then:
        - id: reply
          type: llm
          mode: completion
          prompt_template:
            - {role: system, text: "{{ inputs.rules }}"}
            - {role: user, text: "{{ sys.query }} {{ sort.data.items }} {{ sort.data.note }}"}
      else: [{id: other, type: llm, prompt: "{{ sort.data.intent }}"}]
answer: "{{ sort.data.items[0].sku }}: {{ reply.text }}{{ other.text }}"
