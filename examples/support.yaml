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

  - id: unknown
    type: end
    if: not find.result
    answer: The handbook does not cover that. A person will get back to you.

  - id: quoted
    type: end
    if: not inputs.in_own_words
    answer: |-
      {{ find.result[0].content.splitlines() | reject('startingwith', '#') | join('\n') | trim }}

      From "{{ find.result[0].title }}" ({{ find.result[0].metadata.document_name }})

  - id: worded
    type: llm
    system: "Answer the customer briefly, from this passage alone:\n{{ find.result[0].content }}"
    prompt: "{{ sys.query }}"

answer: "{{ worded.text }}"
