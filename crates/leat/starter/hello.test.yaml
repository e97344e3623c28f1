# `leat test` runs these offline. Outside calls are answered by `mocks`.
flow: hello.yaml
cases:
  - name: it greets by name
    inputs: {name: ada}
    expect:
      answer: {contains: "Hello, Ada!"}
      skipped: [reply]

  - name: a question goes to the model
    inputs: {question: Why is the sky blue?}
    mocks:
      reply: {text: Air scatters blue light most.}
    expect:
      answer: {contains: scatters}
      calls:
        reply: {contains: Why is the sky blue?}
