# What `leat schema flow` prints. The reader is the authority; tests hold this to it.
$schema: https://json-schema.org/draft/2020-12/schema
title: leat flow
type: object
required: [kind, name]
additionalProperties: false
properties:
  kind: {enum: [chatflow, workflow], description: A chatflow ends in `answer`; a workflow ends in `outputs`.}
  name: {<<: &text {type: string, minLength: 1}, description: What other flows call it.}
  description: {type: string, description: "What it does. A model that may call it as a tool reads this."}
  inputs: {$ref: "#/$defs/inputs", description: "What a caller gives. Steps read each as `inputs.NAME`."}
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
      keywords: {type: array, minItems: 1, items: *text, description: "They match in any case of letters."}
      input_reply: {type: string, description: The answer to a query or an input that has one.}
      output_reply: {type: string, description: What replaces an answer that has one.}
  steps: {type: array, items: {$ref: "#/$defs/step"}, description: "What to do, in order."}
  nodes: {type: array, items: {$ref: "#/$defs/step"}, description: Another spelling of `steps`.}
  answer: {$ref: "#/$defs/long", description: "The reply, with references such as {{ step.text }}."}
  outputs: {$ref: "#/$defs/bindings", description: "What a workflow gives, by name."}
  triggers:
    description: What starts it under `leat serve`.
    anyOf: [{$ref: "#/$defs/trigger"}, {type: array, items: {$ref: "#/$defs/trigger"}}]
  publish:
    description: "How others may use it."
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
        type: {anyOf: [{$ref: "#/$defs/valueType"}, {enum: [select, file, "array[file]"]}], description: "Text is taken for any type that it spells."}
        required: {type: boolean, description: True unless there is a default.}
        default: {description: "Its value when none is given."}
        description: {type: string, description: "What a form or a model is told of it."}
        label: {<<: *text, description: What a form calls it.}
        hidden: {type: boolean, description: The chat page does not ask for it.}
        multiline: {type: boolean, description: A form gives it several lines.}
        options: {type: array, items: *text, description: The values of a `select`.}
        max_length: {<<: &positive {type: integer, minimum: 1}, description: In characters.}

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
    title: step
    type: object
    required: [id]
    properties:
      id: {$ref: "#/$defs/id", description: "Later steps read its fields as `ID.FIELD`."}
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
      method: {enum: [GET, POST, PUT, PATCH, DELETE, HEAD, get, post, put, patch, delete, head], description: "By default GET, or POST if there is a body."}
      url: {<<: *text, description: "The host is written out, or comes from {{ env.NAME }} at the start."}
      open_url: {type: boolean, description: "References may give the host, or a whole URL."}
      query: {$ref: "#/$defs/pairs", description: "The URL's parameters."}
      headers: {$ref: "#/$defs/pairs", description: "The request's headers."}
      json: {description: A JSON body.}
      body:
        description: "A body of any type. `json` is short for the usual one."
        type: object
        required: [type]
        additionalProperties: false
        properties:
          type: {enum: [none, json, raw-text, x-www-form-urlencoded, form-data, binary]}
          data: {type: [object, array, string]}
      authorization:
        description: "An API key, or OAuth with client credentials."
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
      mode: {enum: [chat, completion], description: "`completion` joins the messages into one."}
      prompt: {$ref: "#/$defs/long", description: One user message.}
      prompt_template:
        description: "Messages, in place of `prompt`."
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
      query: {$ref: "#/$defs/long", description: "The text to classify."}
      instruction: {$ref: "#/$defs/long", description: "More for the model to go by."}
      classes: {type: object, minProperties: 1, description: "Ids, each with what belongs in that class."}

  extractValues:
    description: Has a model take values from a text, and gives each, with __is_success and __reason.
    required: [type, query, values]
    additionalProperties: false
    properties:
      <<: *modelCall
      type: {const: extract-values}
      query: {$ref: "#/$defs/long", description: "The text to take them from."}
      instruction: {$ref: "#/$defs/long", description: "More for the model to go by."}
      values: {type: object, description: Declared as inputs are.}

  list:
    description: Filters, picks from, sorts and shortens a list. Gives result, first_record and last_record.
    required: [type, over]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: list}
      over: {<<: *text, description: "The list."}
      where:
        description: "The conditions that an item must meet."
        type: array
        minItems: 1
        items: {type: object, required: [op], additionalProperties: false, properties: {key: {type: string}, op: *op, right: {}}}
      nth: {type: [integer, string], description: "The one item to keep, from 1."}
      sort_by: {type: string, description: "The key to sort by."}
      order: {enum: [asc, desc], description: "The order to sort in."}
      limit: {<<: *count, description: "How many items to keep."}

  plugin:
    description: Calls what stands in for one of Dify's plugins, and gives text, json and files.
    required: [type, plugin]
    additionalProperties: false
    properties: {<<: *common, type: {const: plugin}, plugin: {<<: *text, description: provider/tool}, inputs: {type: object, description: "The plugin's parameters."}}

  output:
    description: Adds to the run's outputs, and lets the run go on.
    required: [type, outputs]
    additionalProperties: false
    properties: {<<: *common, type: {const: output}, outputs: {type: object, description: "Values, by name."}}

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
      template: {$ref: "#/$defs/long", description: "Jinja, or {file: PATH}."}
      variables: {$ref: "#/$defs/bindings", minProperties: 1, description: "Names for the template to read."}

  code:
    description: With `language`, runs `main` and gives its outputs. Without, runs a JavaScript body and gives data.
    required: [type, code]
    additionalProperties: false
    dependentRequired: {language: [outputs], outputs: [language], variables: [language]}
    properties:
      <<: *common
      type: {const: code}
      language: {enum: [python3, javascript], description: "With it, the code defines `main`."}
      code: {$ref: "#/$defs/long", description: "The source, or {file: PATH}."}
      input: {description: "What a JavaScript body reads as `input`."}
      secrets: {type: object, description: "Variables, each with the name of the secret that it holds."}
      booleans_as_numbers: {type: boolean, description: "Where an output is a number, true and false count as 1 and 0."}
      variables: {$ref: "#/$defs/bindings", description: "The arguments of `main`."}
      outputs:
        description: "What `main` returns, each with its type."
        type: object
        minProperties: 1
        propertyNames: {$ref: "#/$defs/name"}
        additionalProperties:
          type: object
          required: [type]
          additionalProperties: false
          properties: {type: {$ref: "#/$defs/valueType"}}
      limits:
        description: "Lower limits than those of leat.toml."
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
      query: {<<: *text, description: "What to search for."}
      dataset_ids: {type: [array, string], pattern: '\{\{', minItems: 1, items: *text, description: "The knowledge bases."}
      filter: {type: object, description: The metadata that a document must have.}
      retrieval_mode: {const: multiple, description: "All the bases are searched."}
      top_k: {type: integer, minimum: 1, maximum: 10, description: "How many passages to give. Default 4."}
      score_threshold: {type: [number, "null"], minimum: 0, maximum: 1, description: "The lowest score that counts."}
      reranking_enable: {type: boolean, description: "Has the project's reranker order the passages."}

  tool:
    description: Calls a tool, and gives its outputs.
    required: [type, toolType]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: tool}
      toolType:
        description: A built-in tool, a published flow, or server/tool of an MCP server.
        anyOf: [{enum: [calculator, datetime, json, web_search, url_reader, code_interpreter]}, *text]
      inputs: {type: object, description: "The tool's inputs."}
      customOutputs:
        description: "More fields, made from the tool's own."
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
      query: {$ref: "#/$defs/long", description: "What it is asked."}
      inputs: {$ref: "#/$defs/values", description: What its `soul` and `task` read.}
      schema: {type: object, description: A JSON Schema that the answer must fit. It gives data.}
      files: {type: [string, array], description: "References to images or PDFs."}
      memory: {type: integer, minimum: 0, description: How many earlier turns it is told of.}

  extract:
    description: Gives the text of a file.
    required: [type, file]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: extract-text}
      file: {type: [string, array], description: "A reference to a file, or to a list of them."}

  approval:
    description: Waits for a person, and gives action and the fields.
    required: [type, prompt]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: approval}
      prompt: {$ref: "#/$defs/long", description: "What the person is asked."}
      actions: {type: [array, object], minItems: 1, items: *text, additionalProperties: *text, description: "A list, or a map to what each button says. By default, approve and reject."}
      fields: {$ref: "#/$defs/inputs", description: "What they fill in."}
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
      set: {type: object, description: "Variables, each with its new value."}
      append: {type: object, description: "Variables, each with what is added to its list or text."}

  flow:
    description: Runs another flow, and gives its outputs, or its answer as text.
    required: [type, flow]
    additionalProperties: false
    properties:
      <<: *common
      type: {const: flow}
      flow: {<<: *text, description: "A path from this file's folder, or a flow's name."}
      inputs: {$ref: "#/$defs/values", description: "That flow's inputs."}
      query: {$ref: "#/$defs/long", description: "What a chatflow is asked."}

  set:
    description: Gives its values as its fields.
    required: [type, values]
    additionalProperties: false
    properties: {<<: *common, type: {const: set}, values: {$ref: "#/$defs/values", description: "Names, each with a value or an expression."}}

  answer:
    description: Sends text to the user now, as a part of the answer.
    required: [type, text]
    additionalProperties: false
    properties: {<<: *common, type: {const: answer}, text: {$ref: "#/$defs/long", description: "What is sent."}}

  end:
    description: Ends the run as a success.
    required: [type]
    additionalProperties: false
    properties: {<<: *common, type: {const: end}, answer: {$ref: "#/$defs/long", description: "In place of the chatflow's own."}, outputs: {$ref: "#/$defs/values", description: "In place of the workflow's own."}}

  fail:
    description: Fails with a message.
    required: [type, message]
    additionalProperties: false
    properties: {<<: *common, type: {const: fail}, message: {<<: *text, description: "The run's error."}}

  switch:
    description: Runs the steps of the case that spells a value.
    required: [switch]
    additionalProperties: false
    properties:
      <<: *common
      switch:
        type: object
        required: [value, cases]
        additionalProperties: false
        properties:
          value: {<<: *text, description: "What chooses the case."}
          cases: {type: object, additionalProperties: &arm {type: array, items: {$ref: "#/$defs/step"}}, description: "Values, each with its steps."}
          default: {<<: *arm, description: "The steps for any other value."}

  branch:
    description: Runs the steps of the first condition that holds.
    required: [branch]
    additionalProperties: false
    properties:
      <<: *common
      branch:
        type: object
        required: [when, then]
        additionalProperties: false
        properties:
          when: {$ref: "#/$defs/condition", description: "The condition."}
          then: {<<: *arm, description: "The steps if it holds."}
          elif:
            description: "More conditions, each with its steps."
            type: array
            minItems: 1
            items:
              type: object
              required: [when, then]
              additionalProperties: false
              properties: {when: {$ref: "#/$defs/condition"}, then: *arm}
          else: {<<: *arm, description: "The steps if none holds."}
        anyOf: [{required: [elif]}, {required: [else]}, {properties: {then: {minItems: 1}}}]

  parallel:
    description: Runs lists of steps at once, and waits for all.
    required: [parallel]
    additionalProperties: false
    properties:
      <<: *common
      parallel:
        type: object
        required: [branches]
        additionalProperties: false
        properties:
          branches: {type: array, minItems: 2, items: {$ref: "#/$defs/steps"}, description: "The lanes, each a list of steps."}
          join: {$ref: "#/$defs/id", description: "A step with one field per lane, named after the lane's last step."}

  iterate:
    description: Runs steps for each item of a list. Gives item and index inside, and output after.
    required: [iterate]
    additionalProperties: false
    properties:
      <<: *common
      iterate:
        type: object
        required: [over, output, steps]
        additionalProperties: false
        properties:
          over: {<<: *text, description: "The list."}
          output: {<<: *text, description: "What each round gives."}
          steps: {$ref: "#/$defs/steps", description: "One round."}
          flatten: {type: boolean, description: "With false, rounds that give lists are not joined into one."}
          concurrency: {type: integer, minimum: 1, maximum: 10000, description: "How many rounds run at once. Default 1."}
          on_item_error: {enum: [fail, skip, "null", null], description: "What a round that fails does. By default it fails the step."}

  loop:
    description: Repeats steps. Gives index and previous inside, and output after.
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
          steps: {$ref: "#/$defs/steps", description: "One round."}
          variables: {$ref: "#/$defs/values", description: "Its steps assign to these as LOOP.NAME."}
          test_first: {type: boolean, description: Tests `until` before the first round too.}
          until: {$ref: "#/$defs/condition", description: "It is tested after each round."}
          max: {type: integer, minimum: 1, maximum: 1000000, description: "The most rounds. Default 100 where there is an `until`."}
          output: {<<: *text, description: "What each round gives."}
