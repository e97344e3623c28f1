# What `leat schema test` prints.
$schema: https://json-schema.org/draft/2020-12/schema
title: leat test
type: object
required: [flow, cases]
additionalProperties: false
properties:
  flow: {type: string, description: "The file under test, from this file's folder."}
  cases:
    type: array
    minItems: 1
    items:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {type: string}
        inputs: {type: object}
        query: {type: string}
        user: {type: string}
        env: {type: object, description: Values of env.NAME for this case.}
        conversation: {type: object, description: The conversation's variables before this turn.}
        history:
          type: array
          items: {type: object, required: [query, answer], properties: {query: {type: string}, answer: {type: string}}}
        mocks:
          description: "By step: its fields, {error: message}, or a list of those for successive calls."
          type: object
          additionalProperties: {type: [object, array]}
        expect:
          type: object
          additionalProperties: false
          properties:
            status: {enum: [succeeded, failed, invalid, paused]}
            answer: &matcher {description: "A plain value means equal; also {contains: …}, {not_contains: …} and {matches: …}."}
            error: *matcher
            outputs: &matchers {type: object, additionalProperties: *matcher}
            conversation: *matchers
            calls: *matchers
            ran: &steps {type: array, items: {type: string}}
            skipped: *steps
