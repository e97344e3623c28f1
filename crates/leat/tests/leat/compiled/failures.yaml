# inputs: {"fail": true}
# inputs: {"fail": false}
kind: chatflow
name: failures
inputs: {fail: {type: boolean}}
steps:
  - id: lanes
    parallel:
      join: both
      branches:
        - - id: calc
            type: code
            language: javascript
            variables: {fail: "{{ inputs.fail }}"}
            code: "function main({fail}) { if (fail) throw new Error('no'); return {result: 'r', n: 1, flag: false, words: ['a'], left: 'l'}; }"
            outputs: {result: {type: string}, n: {type: number}, flag: {type: boolean}, words: {type: "array[string]"}, left: {type: string}}
            retry: {max_retries: 1, interval: 1}
            on_error: continue
            fallback: {result: "was {{ inputs.fail }}", n: 0, flag: true, words: [x, y]}
        - - {id: waits, type: template-transform, template: "n={{ n }}", variables: {n: "{{ calc.n }}"}}
  - id: rounds
    on_error: continue
    fallback: {output: none}
    loop:
      max: 2
      output: "{{ step.data }}"
      steps: [{id: step, type: code, input: {fail: "{{ inputs.fail }}", n: "{{ rounds.index }}"}, code: "if (input.fail && input.n) throw new Error('no'); return {n: input.n};"}]
  - id: broke
    branch:
      when: {left: "{{ calc.error }}", op: not empty}
      then: [{id: sorry, type: template-transform, template: sorry, variables: {n: "{{ calc.n }}"}}]
answer: '{{ both.calc }}|{{ both.waits }}|{{ calc.flag }}|{{ calc.words }}|{{ calc.left }}|{{ sorry.output }}|{{ rounds.output }}|{{ step.data.n }}|{{ "{{" }}#calc.n#}}'
