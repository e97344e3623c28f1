kind: chatflow
name: support-bot
description: Answers from the help pages, looks orders up, and hands the rest to a person.

steps:
  - id: triage
    type: llm
    model: &models [openai/gpt-6-luna, ollama/qwen3]
    memory: 4
    system: {file: prompts/triage.md}
    prompt: "{{ sys.query }}"
    schema: {file: prompts/triage.schema.yaml}

  - id: route
    switch:
      value: "{{ triage.data.intent }}"
      cases:
        greeting:
          - {id: hello, type: end, answer: "Hello! Ask me about our shop, or about your orders."}
        question:
          - {id: find, type: knowledge-retrieval, query: "{{ triage.data.search }}", dataset_ids: [help], score_threshold: 0.3}
        order:
          - {id: which, type: end, if: not triage.data.order, answer: "What is the order's number?"}
          - id: lookup # The shop finds only this customer's orders, whatever number they type.
            type: http
            url: "{{ env.SHOP_API }}/customers/{{ sys.user }}/orders/{{ triage.data.order }}"
            authorization: &shop
              type: oauth2
              token_url: "{{ env.SHOP_API }}/token"
              client_id: support-bot
              client_secret: "{{ secrets.SHOP_SECRET }}"
            timeout: 5
            on_error: continue
        history:
          - id: pages
            loop:
              max: 5
              steps:
                - id: page
                  type: http
                  url: "{{ env.SHOP_API }}/customers/{{ sys.user }}/orders?page={{ pages.index + 1 }}"
                  authorization: *shop
              until: not page.data.more
              output: "{{ (pages.previous or []) + page.data.orders }}"
        person: []

  - id: handoff
    type: approval
    if: not (find.result or lookup.data or triage.data.intent == 'history')
    prompt: "{{ sys.user }} writes: {{ sys.query }}\n{{ lookup.error }}"
    by: support
    waiting: I have passed this on to a colleague, who will answer here.
    actions: [send]
    fields: {message: {type: string, description: Your reply to the customer}}
    timeout: 3600
  - {id: relay, type: end, if: handoff.action, answer: "{{ handoff.message or 'Nobody is free just now. Please write to us.' }}"}

  - {id: reply, type: llm, model: *models, memory: 4, system: {file: prompts/reply.md}, prompt: "{{ sys.query }}"}

answer: "{{ reply.text }}"
