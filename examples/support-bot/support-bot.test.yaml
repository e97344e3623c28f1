flow: support-bot.yaml
cases:
  - name: a greeting needs no second call
    query: Hi there
    mocks:
      triage: {data: {intent: greeting, order: "", search: ""}}
    expect:
      answer: {contains: Hello!}

  - name: a question is answered from the help pages
    query: What do you charge to send it?
    mocks:
      triage: {data: {intent: question, order: "", search: shipping costs}}
      reply: {text: It costs €4.90.}
    expect:
      answer: It costs €4.90.
      skipped: [lookup, handoff]
      calls:
        reply: {contains: free for orders over €60}

  - name: an order with no number is not looked up
    query: Where is my order?
    mocks:
      triage: {data: {intent: order, order: "", search: order status}}
    expect:
      answer: What is the order's number?

  - name: a follow-up is looked up among the customer's own orders
    user: c-17
    env: &shop {SHOP_API: "https://shop.example.com/api"}
    history: [{query: "Where is my order?", answer: "What is the order's number?"}]
    query: A-1042
    mocks:
      triage: {data: {intent: order, order: A-1042, search: order status}}
      lookup: {data: {state: shipped, tracking: TR-5521}}
      reply: {text: It has shipped.}
    expect:
      calls:
        triage: {contains: "Where is my order?"}
        lookup: {method: GET, url: "https://shop.example.com/api/customers/c-17/orders/A-1042"}
        reply: {contains: TR-5521}

  - name: every page of their orders is read
    user: c-17
    env: *shop
    query: What have I bought from you?
    mocks:
      triage: {data: {intent: history, order: "", search: past orders}}
      page:
        - {data: {orders: [tent], more: true}}
        - {data: {orders: [stove], more: false}}
      reply: {text: A tent and a stove.}
    expect:
      calls:
        page: [{contains: page=1}, {contains: page=2}]
        reply: {matches: "tent.*stove"}

  - name: a person's reply goes out unchanged
    query: The tent in A-1042 is torn. I want my money back.
    mocks:
      triage: {data: {intent: person, order: A-1042, search: torn tent refund}}
      handoff: {action: send, message: We have refunded €189.}
    expect:
      answer: We have refunded €189.
      calls:
        handoff: {contains: is torn}

  - name: what the help pages lack waits for a person
    query: Do you rent out kayaks?
    mocks:
      triage: {data: {intent: question, order: "", search: kayak rental}}
    expect: {status: paused, ran: [find]}

  - name: the shop is down and nobody answers in time
    query: Where is A-1042?
    mocks:
      triage: {data: {intent: order, order: A-1042, search: order status}}
      lookup: {error: connection refused}
      handoff: {action: timeout}
    expect:
      answer: {contains: Nobody is free}
