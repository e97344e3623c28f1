flow: invoices.yaml
cases:
  - name: a text invoice becomes a row
    inputs: {document: inbox/paper.txt}
    mocks:
      extract:
        data: &paper
          vendor: Example Paper Supply
          number: PS-2041
          date: 2025-03-03
          currency: EUR
          lines:
            - {item: Copy paper, quantity: 4, price: 21.50, amount: 86.00}
            - {item: Envelopes, quantity: 3, price: 4.10, amount: 12.30}
          subtotal: 98.30
          tax: 19.66
          total: 117.96
    expect:
      outputs: {number: PS-2041, date: 2025-03-03, total: 117.96, valid: true, problems: []}
      calls:
        extract: {contains: EUR 117.96}

  - name: thousands separators and prices below a cent are fine
    inputs: {document: inbox/hosting.md}
    mocks:
      extract:
        data:
          vendor: Example Hosting
          number: H-0877
          date: 2025-03-31
          currency: USD
          lines:
            - {item: Server, quantity: 2, price: 540, amount: 1080}
            - {item: Storage, quantity: 750, price: 0.023, amount: 17.25}
          subtotal: 1097.25
          tax: 0
          total: 1097.25
    expect:
      outputs: {problems: []}

  - name: a total that does not add up is flagged
    inputs: {document: inbox/catering.html}
    mocks:
      extract:
        data: &catering
          vendor: Example Catering
          number: C-310
          date: 2025-04-14
          currency: GBP
          lines:
            - {item: Lunch, quantity: 12, price: 14, amount: 168}
            - {item: Coffee, quantity: 3, price: 9, amount: 27}
          subtotal: 195
          tax: 19.50
          total: 241.50
    expect:
      outputs: {valid: false, problems: ["the total is 241.50, but should be 214.50"]}
      calls:
        extract: {contains: "| Lunch | 12 |"}

  - name: a total that the model put right is still flagged
    inputs: {document: inbox/catering.html}
    mocks:
      extract: {data: {<<: *catering, total: 214.50}}
    expect:
      outputs: {problems: [the document lacks the total 214.50]}

  - name: a misread number, a misread line and a dropped line are all named
    inputs: {document: inbox/paper.txt}
    mocks:
      extract:
        data:
          <<: *paper
          number: PS-2047
          lines: [{item: Copy paper, quantity: 1, price: 21.50, amount: 86.00}]
    expect:
      outputs:
        problems:
          - Copy paper is 86.00, but should be 21.50
          - the subtotal is 98.30, but should be 86.00
          - the document lacks the number PS-2047

  - name: a reply that is no invoice fails the row
    inputs: {document: inbox/paper.txt}
    mocks:
      extract: {text: I cannot read this.}
    expect:
      error: {contains: JSON}
