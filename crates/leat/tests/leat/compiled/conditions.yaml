# inputs: {"box": {"all": [2, 2.5, "2", "", "ab", true, false, null, [2], ["b"], {"a": 1}]}, "limit": 2}
# inputs: {"box": {"all": [1, 0.25]}, "limit": 0.5, "word": "ab"}
# inputs: {"box": {"all": ["2", "b", "ab", null]}, "limit": 2, "word": "ab"}
# inputs: {"box": {}, "limit": 2}
kind: workflow
name: conditions
inputs:
  box: {type: object}
  limit: {type: number}
  word: {type: string, required: false}
steps:
  - id: each
    iterate:
      over: "{{ inputs.box.all }}"
      concurrency: 3
      output: "{{ seen.output }}"
      steps:
        - id: same
          branch:
            when: {any: [{left: "{{ each.item }}", op: "==", right: "{{ inputs.limit }}"}, {all: [{left: "{{ each.item }}", op: in, right: [ab, true]}, {left: "{{ each.index }}", op: ">", right: 1}]}]}
            then: [{id: a, type: template-transform, template: a, variables: {n: constant}}]
        - id: holds
          on_error: continue
          branch:
            when: {left: "{{ each.item }}", op: contains, right: b}
            then: [{id: b, type: template-transform, template: b, variables: {n: "{{ each.index }}"}}]
        - id: seen
          type: template-transform
          template: "{{ a }} {{ b }} {{ 'failed' if error else 'fine' }}"
          variables: {a: "{{ a.output }}", b: "{{ b.output }}", error: "{{ holds.error }}"}
  - id: large
    iterate:
      over: "{{ inputs.box.all }}"
      on_item_error: "null"
      output: "{{ large.index }}: {{ big.output }}"
      steps:
        - id: test
          branch:
            when: {left: "{{ large.item }}", op: ">=", right: "{{ inputs.limit }}"}
            then: [{id: big, type: template-transform, template: "{{ n }}", variables: {n: "{{ large.item }}"}}]
  - id: plain
    branch:
      when: {all: [{left: "{{ inputs.word }}", op: starts with, right: a}, {left: "{{ inputs.limit }}", op: "!=", right: 2}]}
      then: [{id: kept, type: template-transform, template: kept, variables: {n: "{{ inputs.limit }}"}}]
outputs: {each: "{{ each.output }}", large: "{{ large.output }}", kept: "{{ kept.output }}", gone: "{{ seen.output }}"}
