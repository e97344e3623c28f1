# Answers from the documents in handbook/, with no model and no network:
#   leat run examples/support.yaml --query "How do I return an item?"
# With `-i in_own_words=yes --model PROVIDER/MODEL`, a model words the answer from the same passage.
kind: chatflow
name: support
description: Answers a customer's question from the shop's handbook.

inputs:
  in_own_words: {type: boolean, default: false}

steps:
  - id: find
    type: knowledge-retrieval
    query: "{{ sys.query }}"
    dataset_ids: [handbook]
    top_k: 1
    score_threshold: 0.3

  - id: route
    branch:
      when:
        all:
          - {left: "{{ find.result }}", op: not empty}
          - {left: "{{ inputs.in_own_words }}", op: "==", right: true}
      then:
        - id: worded
          type: llm
          prompt_template:
            - role: system
              text: "Answer the customer briefly, from this passage alone:\n{{ find.result[0].content }}"
            - {role: user, text: "{{ sys.query }}"}
      else:
        - id: quoted
          type: template-transform
          variables: {passages: "{{ find.result }}"}
          template: |
            {% for passage in passages -%}
            {{ passage.content.splitlines() | reject('startingwith', '#') | join('\n') | trim }}

            From "{{ passage.title }}" ({{ passage.metadata.document_name }})
            {%- else -%}
            The handbook does not cover that. A person will get back to you.
            {%- endfor %}

answer: "{{ worded.text }}{{ quoted.output }}"
