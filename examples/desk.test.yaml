flow: desk.yaml
cases:
  - name: it greets without a model
    expect:
      answer: Hello! How can I help?

  - name: the model is shown the handbook, and may calculate
    query: How do I return an item?
    mocks:
      model:
        - tool_calls: [{name: calculator, arguments: {expression: 30 - 12}}]
        - text: You have 18 days left [1].
    expect:
      answer: You have 18 days left [1].
      calls:
        model: {contains: within 30 days of delivery}
        calculator: {expression: 30 - 12}

  - name: it does not pass on what the model makes up
    query: Can a zeppelin land on Mars?
    mocks:
      model: {text: Certainly.}
    expect:
      answer: {contains: I don't know}
