# inputs: {"name": "zoë <li> & co", "cart": {"rows": [{"sku": "a/b", "qty": 2}, {"sku": "c", "qty": 0}]}}
# inputs: {"name": "stop", "cart": {"rows": []}}
# inputs: {"name": "bad", "cart": {"rows": []}}
# inputs: {"cart": {"rows": []}}
kind: workflow
name: expressions
inputs:
  name: {type: string, required: false}
  cart: {type: object}
steps:
  - {id: early, type: end, if: inputs.name == 'stop', outputs: {who: nobody}}
  - {id: guard, type: fail, if: inputs.name == 'bad', message: "{{ inputs.name }} is bad"}
  - id: sums
    type: set
    values: {who: "{{ inputs.name | default('anyone') | upper }}", skus: "{{ inputs.cart.rows | map(attribute='sku') | list }}"}
  - id: route
    switch:
      value: "{{ inputs.cart.rows | length }}"
      cases:
        0: [{id: empty, type: set, values: {word: none}}]
        2:
          - id: send
            type: http
            url: "{{ env.API }}/items/{{ sums.skus | first }}?all={% for row in inputs.cart.rows %}{{ row.sku }},{% endfor %}"
            headers: {X-Note: "{{ sums.skus | length }} rows"}
            json: {total: "{{ inputs.cart.rows | sum(attribute='qty') }}"}
  - {id: list, type: template-transform, template: "{{ inputs.cart.rows | length }} for {{ sums.who }}"}
outputs:
  who: "{{ sums.who }}"
  word: "{{ empty.word }}"
  text: "{% for row in inputs.cart.rows if row.qty %}{{ row.sku }} {{ row.qty > 1 }}{% else %}-{% endfor %} {{ list.output }}"
