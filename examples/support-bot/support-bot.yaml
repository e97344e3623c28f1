kind: chatflow
name: support-bot
description: Answers from the help pages, looks orders up, and hands the rest to a person.

steps:
  - id: triage
    type: llm
    memory: 4
    completion_params: {temperature: 0}
    prompt_template:
      - role: system
        text: |
          Sort the last message to an outdoor shop by its intent:
          - question: a general question, such as on prices, shipping, returns or warranty
          - order: the customer asks about an order that they have placed
          - person: they complain, want money back, or ask for a person
          Give the order number if the conversation has one, and the message as a search query that stands alone.
      - {role: user, text: "{{ sys.query }}"}
    schema:
      type: object
      properties:
        intent: {enum: [question, order, person]}
        order: {type: string, description: "Such as A-1042, or empty."}
        search: {type: string}
      required: [intent, order, search]

  - id: is_question
    branch:
      when: {left: "{{ triage.data.intent }}", op: is, right: question}
      then:
        - id: find
          type: knowledge-retrieval
          query: "{{ triage.data.search }}"
          dataset_ids: [help]
          top_k: 2
          score_threshold: 0.3

  - id: names_order
    branch:
      when: {left: "{{ triage.data.order }}", op: not empty}
      then:
        - id: lookup
          type: http
          method: GET
          # The shop finds only this customer's orders, whatever number they type.
          url: "{{ env.SHOP_API }}/customers/{{ sys.user }}/orders/{{ triage.data.order }}"
          authorization:
            type: api-key
            config: {type: bearer, api_key: "{{ secrets.SHOP_KEY }}"}
          timeout: {read: 5}
          retry: {enabled: false} # a 404 is then a result to branch on
          on_error: continue
          fallback: {status_code: 503}

  - id: needs_person
    branch:
      when:
        any:
          - {left: "{{ triage.data.intent }}", op: is, right: person}
          - all: # the help pages have nothing
              - {left: "{{ triage.data.intent }}", op: is, right: question}
              - {left: "{{ find.result }}", op: empty}
          - all: # the shop gave no answer
              - {left: "{{ lookup.status_code }}", op: not empty}
              - {left: "{{ lookup.status_code }}", op: not in, right: [200, 404]}
      then:
        - id: handoff
          type: approval
          prompt: |-
            {{ sys.user }} writes: {{ sys.query }}
            {{ lookup.body }}
          by: support
          waiting: I have passed this on to a colleague, who will answer here.
          actions: [send]
          fields: {message: {type: string, description: Your reply to the customer}}
          timeout: 3600
        - id: relay
          type: template-transform
          variables: {message: "{{ handoff.message }}"}
          template: "{{ message or 'Nobody is free just now. Please write to help@example.com.' }}"
      else:
        - id: facts
          type: template-transform
          variables: {passages: "{{ find.result }}", status: "{{ lookup.status_code }}", order: "{{ lookup.body }}"}
          template: |
            {% for passage in passages or [] -%}
            From {{ passage.metadata.document_name }}: {{ passage.content }}
            {% endfor -%}
            {% if status == 200 %}You have looked their order up. Tell them what you found: {{ order }}
            {%- elif status == 404 %}This customer has no such order. Ask them to check the number.
            {%- elif not passages %}Ask for the order number.
            {%- endif %}
        - id: reply
          type: llm
          memory: 4
          prompt_template:
            - role: system
              text: "You answer for an outdoor shop. Be brief, and use only these facts.\n\n{{ facts.output }}"
            - {role: user, text: "{{ sys.query }}"}

answer: "{{ reply.text }}{{ relay.output }}"
