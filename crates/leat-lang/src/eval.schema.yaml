# What `leat schema eval` prints.
$schema: https://json-schema.org/draft/2020-12/schema
title: leat eval
type: object
required: [kind, flow, data, scores]
additionalProperties: false
properties:
  kind: {const: eval}
  description: {type: string}
  flow: {type: string, description: "The flow, agent or Dify app to run, from this file's folder."}
  data:
    description: A file or a folder of rows, in any format of --batch, or a list of rows.
    type: [string, array]
    minItems: 1
    items: {type: object}
  models:
    description: Each row runs once on each of these, which then takes every model call.
    type: [array, string]
    items: {type: string}
  judge: {type: string, description: "The model that gives verdicts, as provider/model."}
  scores:
    description: "By name: an expression over row, answer, outputs and the steps, or a question for the judge."
    type: object
    minProperties: 1
    additionalProperties:
      type: [string, object]
      required: [judge]
      additionalProperties: false
      properties:
        judge: {type: string, description: A question whose answer is yes or no. It may hold expressions in braces.}
  require:
    description: By score, the lowest mean that passes.
    type: object
    additionalProperties: {type: number}
  mocks:
    description: "By step: its fields, {error: message}, or a list of those for successive calls."
    type: object
    additionalProperties: {type: [object, array]}
