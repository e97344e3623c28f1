kind: workflow
name: loops
inputs:
  rows: {type: "array[string]"}
steps:
  - id: list
    type: template-transform
    template: "{% for row in rows %}{{ loop.frist }}{% endfor %}"
    variables: {rows: "{{ inputs.rows }}"}
outputs:
  list: "{{ list.output }}"
  numbers: "{% for row in inputs.rows %}{{ loop.indx }}{% endfor %}"
  texts: "{{ inputs.rows | map('strng') | list }}"
