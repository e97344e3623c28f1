flow: order-status.yaml
cases:
  - name: the model is shown the order
    query: Where is A-1042?
    mocks:
      understand: {data: {order: A-1042}}
      lookup: {data: {state: shipped}}
      reply: {text: It has shipped.}
    expect:
      answer: It has shipped.
      calls:
        lookup: {contains: /orders/A-1042}
        reply: {contains: shipped}

  - name: an unknown order does not end the run
    query: Where is A-1?
    mocks:
      understand: {data: {order: A-1}}
      lookup: {status_code: 404}
      reply: {text: I cannot find it.}
    expect:
      calls:
        reply: {contains: could not be found}
