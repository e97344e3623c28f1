kind: workflow
name: code
inputs:
  city: {type: string}
steps:
  - id: unparsed
    type: code
    language: python3
    code: |
      import os
      def main(:
          return {}
    outputs: &outputs {n: {type: number}}
  - id: slip
    type: code
    language: python3
    variables: {city: "{{ inputs.city }}"}
    code: |
      raise SystemExit("this must not run")
      def main(citty, unit="C"):
          return {"n": 1}
    outputs: *outputs
  - id: positional
    type: code
    language: javascript
    variables: {a: "{{ slip.n }}", b: "{{ slip.n }}"}
    code: "function main(a, b) { return {n: a + b} }"
    outputs: *outputs
  - id: fine
    type: code
    language: javascript
    variables: {a: "{{ slip.n }}"}
    code: "for (;;) {}\nconst main = async ({a, b = 2}) => ({n: a + b})"
    outputs: *outputs
  - id: body
    type: code
    limits: {timeout_ms: 5000}
    code: |
      const a = 1;
      return a +* 2;
outputs: {}
