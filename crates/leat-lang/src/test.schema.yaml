# What `leat schema test` prints.
$schema: https://json-schema.org/draft/2020-12/schema
title: leat test
type: object
required: [flow, cases]
additionalProperties: false
properties:
  flow: {type: string, description: "The file under test, from this file's folder."}
  cases:
    description: "Each is one run, offline."
    type: array
    minItems: 1
    items:
      type: object
      required: [name]
      additionalProperties: false
      properties:
        name: {type: string, description: "What the case shows."}
        inputs: {type: object, description: "The flow's inputs."}
        query: {type: string, description: "The user's message."}
        user: {type: string, description: "The value of `sys.user`."}
        env: {type: object, description: Values of env.NAME for this case.}
        conversation: {type: object, description: The conversation's variables before this turn.}
        history:
          description: "The earlier turns."
          type: array
          items: {type: object, required: [query, answer], properties: {query: {type: string}, answer: {type: string}}}
        mocks:
          description: "By step: its fields, {error: message}, or a list of those for successive calls."
          type: object
          additionalProperties: {type: [object, array]}
        expect:
          description: "What must hold after the run."
          type: object
          additionalProperties: false
          properties:
            status: {enum: [succeeded, failed, invalid, paused], description: "How it ends."}
            answer: &matcher {description: "A plain value means equal; also {contains: …}, {not_contains: …} and {matches: …}."}
            error: *matcher
            outputs: {<<: &matchers {type: object, additionalProperties: *matcher}, description: By output.}
            conversation: {<<: *matchers, description: "The variables after the turn."}
            calls: {<<: *matchers, description: "By step: what it sent."}
            ran: {<<: &steps {type: array, items: {type: string}}, description: Steps that must have run.}
            skipped: {<<: *steps, description: "Steps that must not have run."}
