flow: support.yaml
cases:
  - name: it quotes the passage that answers the question
    query: How do I return an item?
    expect:
      answer: {contains: within 30 days of delivery, matches: 'handbook/returns\.md'}

  - name: it says when the handbook has nothing
    query: Can a zeppelin land on Mars?
    inputs: {in_own_words: true}
    expect:
      answer: {contains: does not cover}
      ran: [unknown]

  - name: a model is shown the passage
    query: I forgot my password
    inputs: {in_own_words: true}
    mocks:
      worded: {text: Use the link on the sign-in page.}
    expect:
      calls:
        worded: {contains: works for one hour}
