kind: chatflow
name: references
inputs:
  city: {type: string}
steps:
  - id: early
    type: llm
    prompt: |
      The weather in {{ city }} is {{ fetch.body }},
      says {{ inputs.citi | upper }} and {{#sys.query#}}.
  - id: fetch
    label: Get weather
    type: http
    method: GET
    url: https://example.com/{{ inputs.citi }}
answer: "{{ Get weather.status_cod }} {{ fetsh.body }} {{ early.data }} {{ fetch }} {{ early.text"
