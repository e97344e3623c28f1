# inputs: {"stop": 2}
# inputs: {"stop": 0}
# inputs: {"stop": 9}
kind: workflow
name: loops
inputs: {stop: {type: number}}
steps:
  - id: outer
    loop:
      max: 4
      until: {left: "{{ outer.index }}", op: ">=", right: "{{ inputs.stop }}"}
      output: "{{ grow.data }}"
      steps:
        - id: inner
          loop:
            max: 2
            steps: [{id: mark, type: template-transform, template: "{{ a }}.{{ b }}", variables: {a: "{{ outer.index }}", b: "{{ inner.index }}"}}]
        - id: grow
          type: code
          input: {before: "{{ outer.previous }}", mark: "{{ mark.output }}"}
          code: "return [...(input.before ?? []), input.mark + ' ' + sha256(input.mark).slice(0, 4)];"
  - id: each
    iterate:
      over: "{{ outer.output }}"
      output: "{{ each.item }}"
      steps: [{id: nothing, type: code, code: return input;}]
outputs: {all: "{{ each.output }}", first: "{{ outer.output[0] }}", last: "{{ mark.output }}", index: "{{ outer.index }}"}
