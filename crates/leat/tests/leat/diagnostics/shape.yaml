kind: workflow
name: 12
inputs:
  2nd: {type: text}
  size: {type: select, options: [S, M], default: L}
steps:
  - id: get-page
    type: http
    methd: GET
    url: "https://{{ inputs.size }}.example.com"
    headers: {X Trace: 1}
    body: {type: json, data: '{"a": 1,}'}
    authorization: {type: api-key, config: {type: bearer, api_key: abc}}
    retry: {max_retries: 11}
  - id: ask
    type: llm
    provider: openai
    prompt: Hi
    prompt: Hello
    schema: {type: thing}
  - id: ask
    type: branch
  - id: mail
    type: templte-transform
    template: Hello
  - id: route
    branch:
      when: {left: inputs.size, op: equals, right: S}
      then: []
answer: {{ mail.output }}
