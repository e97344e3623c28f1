kind: chatflow
name: templates
inputs:
  city: {type: string}
steps:
  - id: direct
    type: template-transform
    template: |
      {% for row in rows %}{{ row.name }}{% endfor %}
      {{ inputs.city }} {{ twon }}
    variables: {rows: "{{ inputs.city }}", town: "{{ secrets.KEY }}"}
  - id: open
    type: template-transform
    template: |
      Fine so far.
      {% if city %}{{ city | }}{% endif %}
    variables: {city: "{{ inputs.city }}"}
answer: "{{ direct.output }}{{ open.output }}"
