kind: chatflow
name: warnings
inputs:
  city: {type: string}
  idle: {type: number}
steps:
  - id: both
    parallel:
      branches:
        - - id: fetch
            type: http
            method: GET
            url: https://example.com
            headers: {Authorization: Bearer not-a-real-key}
        - - id: ask
            type: llm
            prompt: "{{ fetch.body.name }} {{ secrets.KEY }}"
  - id: route
    branch:
      when: {left: "{{ fetch.status_code }}", op: is, right: ok}
      then:
        - {id: hit, type: llm, prompt: Hi, schema: {type: object, properties: {mood: {type: string}}}}
      else:
        - {id: miss, type: template-transform, template: "{{ v }}", variables: {v: "{{ hit.text }}"}}
  - id: each
    iterate:
      over: "{{ inputs.city }}"
      output: "{{ inner.text }}"
      steps:
        - {id: inner, type: llm, prompt: "{{ each.item }} {{ hit.data.mod }}"}
answer: "{{ inner.text }} {{ each.index }}"
