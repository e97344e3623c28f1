kind: chatflow
name: wait
steps: [{id: ask, type: llm, prompt: "{{ sys.query }}"}]
answer: "{{ ask.text }}"
