kind: chatflow
name: expressions
inputs:
  unit: {type: select, options: [metric, imperial]}
steps:
  - {id: find, type: knowledge-retrieval, query: "{{ sys.query | lenght }}", dataset_ids: [help]}
  - id: ask
    type: llm
    if: inputs.unit == 'metrik'
    model: gpt-6-luna
    temperature: 0
    depends_on: [find]
    prompt: |
      {% for passage in fnd.result %}{{ passage.content }}{% endfor %}
      {% for passage in find.result %}{{ passage.contnt | trim }}{% endfor %}
      {{ secrets.KEY | upper }} {{ sys.query && 1 }}
  - {id: sale, type: set, needs: [aks], if: "{{ inputs.unit }} == 1", values: {text: "{% off %}"}}
  - id: route
    switch:
      value: "{{ inputs.unit }}"
      cases: {imperail: []}
  - {id: each, iterate: {over: "{{ find.result | length }}", steps: [{id: sub, type: flow, flow: gone.yaml}], output: "{{ sub.x }}"}}
answer: {file: ../outside.md}
