flow: triage.yaml
cases:
  - name: an urgent message goes to every team that it names
    query: It arrived broken. Refund it TODAY!
    inputs: {customer: Ada}
    expect:
      answer: |-
        Your message has gone to Billing and Shipping.
        It is marked urgent, Ada, so expect a reply within the hour.

  - name: anything else goes to the front desk
    query: Hello
    expect:
      answer: {contains: the front desk}
      skipped: [urgent]
