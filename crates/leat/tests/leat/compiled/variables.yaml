# inputs: {"count": "41", "more": {"words": ["a", "b"]}}
# inputs: {"count": "many", "more": {}}
# inputs: {"more": {"words": "c"}}
kind: chatflow
name: variables
inputs: {count: {type: string, required: false}, more: {type: object}}
conversation:
  topic: {type: string}
  log: {type: string, default: ">"}
  count: {type: number, default: 7}
  words: {type: "array[string]"}
steps:
  - {id: before, type: template-transform, template: "{{ topic }} {{ words }}", variables: {topic: "{{ conversation.topic }}", words: "{{ conversation.words }}"}}
  - id: keep
    type: assign
    set: {topic: "{{ sys.query }}", count: "{{ inputs.count }}"}
    append: {log: "{{ conversation.topic }}", words: "{{ inputs.more.words }}"}
  - id: twice
    loop:
      max: 2
      steps:
        - id: again
          loop: {max: 2, steps: [{id: add, type: assign, append: {words: "w{{ twice.index }}{{ again.index }}"}}]}
answer: "{{ before.output }}|{{ conversation.topic }}|{{ conversation.log }}|{{ conversation.count }}|{{ conversation.words }}"
