//! What people type who know another tool, and leat's spelling of it.

pub const GUESSED_STEP_KEYS: &[(&str, &str)] = &[
    ("env", "read a setting as `{{ env.NAME }}`, and set it under [env] in leat.toml"),
    ("with", "a step's settings stand beside its `type`; a flow, a tool and an agent take `inputs`"),
    ("uses", "write `type: flow` with `flow: PATH`, or `type: tool` with `toolType: NAME`"),
    ("run", "write `type: code`, with the program under `code`"),
    ("foreach", ITERATE),
    ("for_each", ITERATE),
    ("with_items", ITERATE),
    ("depends_on", "write `needs`"),
    ("dependsOn", "write `needs`"),
    ("after", "write `needs`"),
    ("when", "write `if`"),
    ("condition", "write `if`"),
    ("name", "write `id`, or `label` for a name that is only shown"),
    ("messages", "write `system` and `prompt`, or `prompt_template`, a list of `role` and `text`"),
    ("system_prompt", "write `system`"),
    ("temperature", "put it under `completion_params`, as in `completion_params: {temperature: 0}`"),
    ("max_tokens", PARAMETER),
    ("top_p", PARAMETER),
    ("response_format", "write `schema`, with a JSON Schema"),
    ("output_schema", "write `schema`"),
    ("tools", "a model with tools is an agent: give them to one, and ask it with `type: agent`"),
    ("tool", "write `toolType`"),
    ("params", "write `query` for an `http` step, `inputs` for a tool, or `completion_params` for a model"),
    ("auth", "write `authorization`"),
    ("retries", "write `retry`"),
    ("continue-on-error", "write `on_error: continue`"),
    ("ignore_errors", "write `on_error: continue`"),
    ("timeout-minutes", "write `timeout`, in seconds, on an `http` or `approval` step"),
];

pub const GUESSED_FLOW_KEYS: &[(&str, &str)] = &[
    ("env", "write `settings`, or set them under [env] in leat.toml; read one as `{{ env.NAME }}`"),
    ("on", "write `triggers`"),
    ("jobs", "write `steps`"),
    ("tasks", "write `steps`"),
    ("vars", "give them in a step of `type: set`"),
    ("model", "name it on each `llm` step, or once as `model` in leat.toml"),
];

/// The first names of references.
pub const GUESSED_NAMES: &[(&str, &str)] = &[
    ("steps", "a reference starts with the step's own id, as in `fetch.data`"),
    ("item", "a round's item is a field of its `iterate` step, as in `each.item`"),
    ("query", "the user's message is `sys.query`"),
    ("null", "Jinja writes it `none`"),
    ("len", "write `value | length`"),
];

const ITERATE: &str = "put the step under `iterate: {over: …, steps: […], output: …}`";
const PARAMETER: &str = "put it under `completion_params`";
