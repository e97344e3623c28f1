# Looks an order up in your API, and has a model explain it. To see what it would send:
#   leat run examples/order-status.yaml --query "Where is order A-1042?" --dry-run
# For a real run, set LEAT_ENV_SHOP_API, LEAT_SECRET_SHOP_KEY and a model.
kind: chatflow
name: order-status

steps:
  - id: understand
    type: llm
    prompt: "Which order is this message about, if any? {{ sys.query }}"
    schema:
      type: object
      properties:
        order: {type: string, description: "The order number, or nothing."}
      required: [order]

  - id: lookup
    type: http
    if: understand.data.order
    url: "{{ env.SHOP_API }}/orders/{{ understand.data.order }}"
    authorization:
      type: api-key
      config: {type: bearer, api_key: "{{ secrets.SHOP_KEY }}"}
    on_error: continue
    fallback: {body: The order could not be found.}

  - id: reply
    type: llm
    completion_params: {temperature: 0.2}
    system: |
      You answer for a shop, briefly. If there is no record below, ask for the order number.
      Record: {{ lookup.body }}
    prompt: "{{ sys.query }}"

answer: "{{ reply.text }}"
