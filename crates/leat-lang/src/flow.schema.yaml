# What `leat schema flow` prints. The reader is the authority; tests hold this to it.
$schema: https://json-schema.org/draft/2020-12/schema
title: leat flow
type: object
required: [kind, name]
additionalProperties: false
properties:
  kind: {enum: [chatflow, workflow], description: A chatflow ends in `answer`; a workflow ends in `outputs`.}
  name: &text {type: string, minLength: 1}
  description: {type: string}
  inputs: {$ref: "#/$defs/inputs"}
  conversation: {$ref: "#/$defs/inputs", description: Variables that last from turn to turn.}
  settings: {type: object, description: The values that `env` has where the project gives none.}
  retry: {type: boolean, description: "With false, a step is tried once unless it has a `retry` of its own."}
  greeting: {<<: *text, description: What a chat shows before its first message.}
  menu_items: {type: array, items: *text, description: Questions that come with the greeting.}
  auto_suggest: {type: boolean, description: Has a model suggest next questions after each answer.}
  suggest_prompt: {<<: *text, description: The instruction for those suggestions.}
  moderation:
    description: Words that must not be asked or said.
    type: object
    required: [keywords]
    additionalProperties: false
    properties:
      keywords: {type: array, minItems: 1, items: *text}
      input_reply: {type: string, description: The answer to a query or an input that has one.}
      output_reply: {type: string, description: What replaces an answer that has one.}
  steps: {type: array, items: {$ref: "#/$defs/step"}}
  nodes: {type: array, items: {$ref: "#/$defs/step"}, description: Another spelling of `steps`.}
  answer: {$ref: "#/$defs/long", description: "The reply, with references such as {{ step.text }}."}
  outputs: {$ref: "#/$defs/bindings"}
  triggers:
    description: What starts it under `leat serve`.
    anyOf: [{$ref: "#/$defs/trigger"}, {type: array, items: {$ref: "#/$defs/trigger"}}]
  publish:
    type: object
    required: [asTool]
    additionalProperties: false
    properties: {asTool: {type: boolean, description: Offers this flow as a tool.}}
if: {properties: {kind: {const: workflow}}}
then: {not: {required: [answer]}}
else: {not: {required: [outputs]}}
anyOf: [{required: [answer]}, {required: [outputs]}, {required: [steps]}, {required: [nodes]}]

$defs:
  id: {type: string, pattern: "^[A-Za-z][A-Za-z0-9_]*$", maxLength: 50}
  name: {pattern: "^[A-Za-z_][A-Za-z0-9_]*$", maxLength: 30}
  trigger:
    type: object
    additionalProperties: false
    properties:
      <<: &timing {timezone: *text, inputs: {type: object}, query: *text}
      schedule:
        description: A cron expression.
        anyOf: [*text, {type: object, required: [cron], additionalProperties: false, properties: {<<: *timing, cron: *text}}]
      webhook:
        type: [boolean, "null", object]
        additionalProperties: false
        properties:
          secret: *text
          headers: {type: object, description: "Inputs, each with the header that gives it."}
          params: {type: object, description: "Inputs, each with the query parameter that gives it."}
          response: {type: object, additionalProperties: false, properties: {status: {type: integer}, body: {type: string}}}
  bindings:
    description: Names with values. A string that is one reference keeps the value's type.
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties: *text
  file: {type: object, required: [file], additionalProperties: false, properties: {file: *text}}
  long: {description: "Text, or {file: PATH}.", anyOf: [*text, {$ref: "#/$defs/file"}]}
  values: {type: object, propertyNames: {$ref: "#/$defs/name"}}
  pairs: {type: [object, array], items: {type: object}, additionalProperties: {type: [string, number, boolean]}}
  steps: {type: array, minItems: 1, items: {$ref: "#/$defs/step"}}
  valueType:
    enum: [string, number, boolean, object, any, "array[string]", "array[number]", "array[boolean]", "array[object]",
           "array[any]"]
  inputs:
    type: object
    propertyNames: {$ref: "#/$defs/name"}
    additionalProperties:
      type: object
      required: [type]
      additionalProperties: false
      properties:
        type: {anyOf: [{$ref: "#/$defs/valueType"}, {enum: [select, file, "array[file]"]}]}
        required: {type: boolean, description: True unless there is a default.}
        default: {}
        description: {type: string}
        label: {<<: *text, description: What a form calls it.}
        hidden: {type: boolean, description: The chat page does not ask for it.}
        multiline: {type: boolean, description: A form gives it several lines.}
        options: {type: array, items: *text, description: The values of a `select`.}
        max_length: &positive {type: integer, minimum: 1}

  condition:
    oneOf:
      - {type: [string, boolean], description: "An expression, with or without braces."}
      - type: object
        required: [left, op]
        additionalProperties: false
        properties:
          left: *text
          key: {type: string, description: "The left side is a list, and this key of its items is compared."}
          op: &op
            enum: [is, is not, "==", "!=", contains, not contains, starts with, ends with, in, not in, empty,
                   not empty, "=", "≠", ">", "<", ">=", "<=", "≥", "≤", "null", not null, all of]
          right: {type: [string, number, boolean, "null", array]}
      - type: object
        minProperties: 1
        maxProperties: 1
        additionalProperties: false
        properties:
          all: &conditions {type: array, minItems: 1, items: {$ref: "#/$defs/condition"}}
          any: *conditions

  step:
    type: object
    required: [id]
    properties:
      id: {$ref: "#/$defs/id"}
      label: {<<: *text, description: A name for people; references may use it too.}
      if: {$ref: "#/$defs/condition", description: The step is skipped unless this holds.}
      needs: {type: [array, string], items: *text, description: "The earlier steps that it waits for. By default, all."}
      retry:
        description: How often to try again, or a map.
        type: [object, integer, boolean]
        not: {const: true}
        minimum: 0
        maximum: 10
        additionalProperties: false
        properties:
          enabled: {type: boolean}
          max_retries: {type: integer, minimum: 0, maximum: 10, description: Attempts after the first. Default 3.}
          interval: {type: integer, minimum: 0, description: Milliseconds between attempts. Default 100.}
          retry_enabled: {type: boolean}
          retry_interval: &count {type: integer, minimum: 0}
      on_error: {enum: [fail, continue], description: "After `continue`, `error` holds the message."}
      fallback: {type: object, description: The step's fields after a failure.}
    oneOf:
      - $ref: "#/$defs/http"
      - $ref: "#/$defs/llm"
      - $ref: "#/$defs/template"
      - $ref: "#/$defs/code"
      - $ref: "#/$defs/retrieval"
      - $ref: "#/$defs/tool"
      - $ref: "#/$defs/agent"
      - $ref: "#/$defs/extract"
      - $ref: "#/$defs/approval"
      - $ref: "#/$defs/assign"
      - $ref: "#/$defs/flow"
      - $ref: "#/$defs/set"
      - $ref: "#/$defs/answer"
      - $ref: "#/$defs/end"
      - $ref: "#/$defs/fail"
      - $ref: "#/$defs/output"
      - $ref: "#/$defs/break"
      - $ref: "#/$defs/classify"
      - $ref: "#/$defs/extractValues"
      - $ref: "#/$defs/list"
      - $ref: "#/$defs/plugin"
      - $ref: "#/$defs/switch"
      - $ref: "#/$defs/branch"
      - $ref: "#/$defs/parallel"
      - $ref: "#/$defs/iterate"
      - $ref: "#/$defs/loop"

  http:
    description: Gives body, status_code, headers, data and files.
    required: [type, url]
    not: {required: [json, body]}
    additionalProperties: false
    properties:
      <<: &common {id: true, label: true, if: true, needs: true, retry: true, on_error: true, fallback: true}
      type: {const: http}
      method: {enum: [GET, POST, PUT, PATCH, DELETE, HEAD, get, post, put, patch, delete, head]}
      url: {<<: *text, description: "The host is written out, or comes from {{ env.NAME }} at the start."}
      open_url: {type: boolean, description: "References may give the host, or a whole URL."}
      query: {$ref: "#/$defs/pairs"}
      headers: {$ref: "#/$defs/pairs"}
      json: {description: A JSON body.}
      body:
        type: object
        required: [type]
        additionalProperties: false
        properties:
          type: {enum: [none, json, raw-text, x-www-form-urlencoded, form-data, binary]}
          data: {type: [object, array, string]}
      authorization:
        type: object
        required: [type]
        additionalProperties: false
        properties:
          type: {enum: [no-auth, api-key, oauth2]}
          token_url: *text
          client_id: *text
          client_secret: &secret {type: string, pattern: '^\{\{\s*secrets\.\w+\s*\}\}$'}
          scope: *text
          config:
            type: object
            required: [type, api_key]
            additionalProperties: false
            properties:
              type: {enum: [bearer, basic, custom]}
              api_key: *secret
              header: *text
      timeout:
        description: Seconds for the whole request, or a map of them for its parts.
        type: [object, number]
        exclusiveMinimum: 0
        additionalProperties: false
        properties: {connect: *count, read: *count, write: *count}

  llm:
    description: Gives text, reasoning and usage; with `schema`, also data.
    required: [type]
    additionalProperties: false
    oneOf: [{required: [prompt]}, {required: [prompt_template]}]
    dependentRequired: {provider: [model]}
    properties:
      <<: &modelCall
        <<: *common
        provider: {<<: *text, description: "With it, `model` is the bare name."}
        model:
          description: "provider/name, or a list of those to try in turn. Leave it out for the default model."
          anyOf: [*text, {type: array, minItems: 1, items: *text}]
        completion_params: {type: object, description: "Sent with the request: temperature, max_tokens and so on."}
        memory: {<<: *count, description: How many earlier turns to send.}
        files: {type: [string, array], description: References to images.}
      type: {const: llm}
      system: {$ref: "#/$defs/long", description: A system message.}
      mode: {enum: [chat, completion]}
      prompt: {$ref: "#/$defs/long", description: One user message.}
      prompt_template:
        type: array
        minItems: 1
        items:
          type: object
          required: [role, text]
          additionalProperties: false
          properties: {role: {enum: [system, user, assistant]}, text: {$ref: "#/$defs/long"}}
      schema: {type: object, description: A JSON Schema that the reply must fit.}
      hide_reasoning: {type: boolean, description: Takes `<think>` blocks out of the text.}
      speakers:
        description: What goes before each line of the earlier turns.
        type: object
        required: [user, assistant]
        additionalProperties: false
        properties: {user: *text, assistant: *text}

  classify:
    description: Has a model put a text in one class, and gives class_id and class_name.
    required: [type, query, classes]
    additionalProperties: false
    properties:
      <<: *modelCall
      type: {const: classify}
      query: {$ref: "#/$defs/long"}
      instruction: {$ref: "#/$defs/long"}
      classes: {type: object, minProperties: 1, description: "Ids, each with what belongs in that class."}

  extractValues:
    description: Has a model take values from a text, and gives each, with __is_success and __reason.
    required: [type, query, values]
    additionalProperties: false
    properties:
      <<: *modelCall
      type: {const: extract-values}
      query: {$ref: "#/$defs/long"}
      instruction: {$ref: "#/$defs/long"}
      values: {type: object, description: Declared as inputs are.}

  list:
    description: Filters, picks from, sorts and shortens a list. Gives result, first_record and last_record.
    required: [type, over]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: list}
      over: *text
      where:
        type: array
        minItems: 1
        items: {type: object, required: [op], additionalProperties: false, properties: {key: {type: string}, op: *op, right: {}}}
      nth: {type: [integer, string], description: "The one item to keep, from 1."}
      sort_by: {type: string}
      order: {enum: [asc, desc]}
      limit: *count

  plugin:
    description: Calls what stands in for one of Dify's plugins, and gives text, json and files.
    required: [type, plugin]
    additionalProperties: false
    properties: {<<: *common, type: {const: plugin}, plugin: {<<: *text, description: provider/tool}, inputs: {type: object}}

  output:
    description: Adds to the run's outputs, and lets the run go on.
    required: [type, outputs]
    additionalProperties: false
    properties: {<<: *common, type: {const: output}, outputs: {type: object}}

  break:
    description: Makes this round of its loop the last.
    required: [type]
    additionalProperties: false
    properties: {<<: *common, type: {const: break}}

  template:
    description: Renders a Jinja template, and gives output.
    required: [type, template]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: template-transform}
      template: {$ref: "#/$defs/long"}
      variables: {$ref: "#/$defs/bindings", minProperties: 1}

  code:
    description: With `language`, runs `main` and gives its outputs. Without, runs a JavaScript body and gives data.
    required: [type, code]
    additionalProperties: false
    dependentRequired: {language: [outputs], outputs: [language], variables: [language]}
    properties:
      <<: *common
      type: {const: code}
      language: {enum: [python3, javascript]}
      code: {$ref: "#/$defs/long"}
      input: {}
      secrets: {type: object, description: "Variables, each with the name of the secret that it holds."}
      booleans_as_numbers: {type: boolean, description: "Where an output is a number, true and false count as 1 and 0."}
      variables: {$ref: "#/$defs/bindings"}
      outputs:
        type: object
        minProperties: 1
        propertyNames: {$ref: "#/$defs/name"}
        additionalProperties:
          type: object
          required: [type]
          additionalProperties: false
          properties: {type: {$ref: "#/$defs/valueType"}}
      limits:
        type: object
        additionalProperties: false
        properties: {timeout_ms: *positive, memory_bytes: *positive, max_output_bytes: *positive}

  retrieval:
    description: Searches knowledge bases, and gives result.
    required: [type, query, dataset_ids]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: knowledge-retrieval}
      query: *text
      dataset_ids: {type: [array, string], pattern: '\{\{', minItems: 1, items: *text}
      filter: {type: object, description: The metadata that a document must have.}
      retrieval_mode: {const: multiple}
      top_k: {type: integer, minimum: 1, maximum: 10}
      score_threshold: {type: [number, "null"], minimum: 0, maximum: 1}
      reranking_enable: {type: boolean}

  tool:
    required: [type, toolType]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: tool}
      toolType:
        description: A built-in tool, a published flow, or server/tool of an MCP server.
        anyOf: [{enum: [calculator, datetime, json, web_search, url_reader, code_interpreter]}, *text]
      inputs: {type: object}
      customOutputs:
        type: array
        items: {type: object, required: [name, value], additionalProperties: false, properties: {name: *text, value: {}}}

  agent:
    description: Asks an agent, and gives text and sources.
    required: [type, agent, query]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: agent}
      agent: {type: [string, object], minLength: 1, description: "An agent's name, its file, or its settings."}
      query: {$ref: "#/$defs/long"}
      inputs: {$ref: "#/$defs/values", description: What its `soul` and `task` read.}
      schema: {type: object, description: A JSON Schema that the answer must fit. It gives data.}
      files: {type: [string, array]}
      memory: {type: integer, minimum: 0, description: How many earlier turns it is told of.}

  extract:
    description: Gives the text of a file.
    required: [type, file]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: extract-text}
      file: {type: [string, array]}

  approval:
    description: Waits for a person, and gives action and the fields.
    required: [type, prompt]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: approval}
      prompt: {$ref: "#/$defs/long"}
      actions: {type: array, minItems: 1, items: *text, description: "By default, approve and reject."}
      fields: {$ref: "#/$defs/inputs"}
      timeout: {<<: *positive, description: "Seconds, after which the action is `timeout`."}
      by:
        description: "Who may answer, besides an admin: `user` for the run's own user, or roles. By default, `staff`."
        anyOf: [*text, {type: array, minItems: 1, items: *text}]
      waiting: {<<: *text, description: What the run's user is told meanwhile.}

  assign:
    description: Writes conversation variables.
    required: [type]
    anyOf: [{required: [set]}, {required: [append]}]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: assign}
      set: {type: object}
      append: {type: object}

  flow:
    description: Runs another flow, and gives its outputs, or its answer as text.
    required: [type, flow]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: flow}
      flow: {<<: *text, description: "A path from this file's folder, or a flow's name."}
      inputs: {$ref: "#/$defs/values"}
      query: {$ref: "#/$defs/long"}

  set:
    description: Gives its values as its fields.
    required: [type, values]
    additionalProperties: false
    properties: {<<: *common, type: {const: set}, values: {$ref: "#/$defs/values"}}

  answer:
    description: Sends text to the user now, as a part of the answer.
    required: [type, text]
    additionalProperties: false
    properties: {<<: *common, type: {const: answer}, text: {$ref: "#/$defs/long"}}

  end:
    description: Ends the run as a success.
    required: [type]
    additionalProperties: false
    properties: {<<: *common, type: {const: end}, answer: {$ref: "#/$defs/long"}, outputs: {$ref: "#/$defs/values"}}

  fail:
    description: Fails with a message.
    required: [type, message]
    additionalProperties: false
    properties: {<<: *common, type: {const: fail}, message: *text}

  switch:
    required: [switch]
    additionalProperties: false
    properties:
      <<: *common
      switch:
        type: object
        required: [value, cases]
        additionalProperties: false
        properties:
          value: *text
          cases: {type: object, additionalProperties: &arm {type: array, items: {$ref: "#/$defs/step"}}}
          default: *arm

  branch:
    required: [branch]
    additionalProperties: false
    properties:
      <<: *common
      branch:
        type: object
        required: [when, then]
        additionalProperties: false
        properties:
          when: {$ref: "#/$defs/condition"}
          then: *arm
          elif:
            type: array
            minItems: 1
            items:
              type: object
              required: [when, then]
              additionalProperties: false
              properties: {when: {$ref: "#/$defs/condition"}, then: *arm}
          else: *arm
        anyOf: [{required: [elif]}, {required: [else]}, {properties: {then: {minItems: 1}}}]

  parallel:
    required: [parallel]
    additionalProperties: false
    properties:
      <<: *common
      parallel:
        type: object
        required: [branches]
        additionalProperties: false
        properties:
          branches: {type: array, minItems: 2, items: {$ref: "#/$defs/steps"}}
          join: {$ref: "#/$defs/id", description: "A step with one field per lane, named after the lane's last step."}

  iterate:
    description: Gives item and index inside, and output after.
    required: [iterate]
    additionalProperties: false
    properties:
      <<: *common
      iterate:
        type: object
        required: [over, output, steps]
        additionalProperties: false
        properties:
          over: *text
          output: *text
          steps: {$ref: "#/$defs/steps"}
          flatten: {type: boolean, description: "With false, rounds that give lists are not joined into one."}
          concurrency: {type: integer, minimum: 1, maximum: 10000}
          on_item_error: {enum: [fail, skip, "null", null]}

  loop:
    description: Gives index and previous inside, and output after.
    required: [loop]
    additionalProperties: false
    properties:
      <<: *common
      loop:
        type: object
        required: [steps]
        anyOf: [{required: [until]}, {required: [max]}]
        additionalProperties: false
        properties:
          steps: {$ref: "#/$defs/steps"}
          variables: {$ref: "#/$defs/values", description: "Its steps assign to these as LOOP.NAME."}
          test_first: {type: boolean, description: Tests `until` before the first round too.}
          until: {$ref: "#/$defs/condition"}
          max: {type: integer, minimum: 1, maximum: 1000000}
          output: *text
