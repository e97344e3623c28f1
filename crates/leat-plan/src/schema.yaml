# The plan format of Claude-Code-Workflow, as JSON Schemas. Other keys are allowed everywhere.
shapes:
  - &text {type: string}
  - &texts {type: array, items: *text}
  - &object {type: object}
  - &level {enum: [low, medium, high]}

overview:
  required: [summary, approach, task_ids, task_count, _metadata]
  properties:
    summary: *text
    approach: *text
    task_count: {type: integer, minimum: 1}
    complexity: {enum: [Low, Medium, High]}
    estimated_time: *text
    recommended_execution: {enum: [Agent, Codex]}
    data_flow:
      type: object
      properties:
        diagram: *text
        dependencies: *texts
        stages:
          type: array
          items:
            type: object
            required: [stage, input, output, component]
            properties: {stage: *text, input: *text, output: *text, component: *text, transformations: *texts}
    design_decisions:
      type: array
      items:
        type: object
        required: [decision, rationale]
        properties: {decision: *text, rationale: *text, tradeoff: *text, alternatives: *texts}
    _metadata:
      type: object
      required: [timestamp, source, plan_type]
      properties:
        timestamp: *text
        source:
          enum: [cli-lite-planning-agent, direct-planning, action-planning-agent, review-cycle-agent, issue-plan-agent,
                 tdd-planning-agent]
        planning_mode: {enum: [direct, agent-based]}
        plan_type: {enum: [feature, fix, tdd, review, collaborative, requirement]}
        schema_version: *text
        exploration_angles: *texts
        duration_seconds: {type: integer}

# Holds too where `plan_type` is `fix`.
fix:
  required: [fix_context]
  properties:
    fix_context:
      type: object
      required: [root_cause, strategy, severity, risk_level]
      properties:
        root_cause: *text
        strategy: {enum: [immediate_patch, comprehensive_fix, refactor]}
        severity: {enum: [Low, Medium, High, Critical]}
        risk_level: *level
    test_strategy:
      type: object
      properties: {scope: {enum: [unit, integration, e2e, smoke, full]}, specific_tests: *texts, manual_verification: *texts}
    rollback_plan:
      type: object
      properties: {strategy: {enum: [git_revert, feature_flag, manual]}, steps: *texts}
    _metadata:
      properties: {diagnosis_angles: *texts}

task:
  type: object
  required: [id, title, description, depends_on, convergence]
  properties:
    title: *text
    description: *text
    depends_on: {type: array}
    parallel_group: {type: number}
    convergence:
      type: object
      required: [criteria]
      properties: {criteria: {<<: *texts, minItems: 1}, verification: *text, definition_of_done: *text}
    type: {enum: [infrastructure, feature, enhancement, fix, bugfix, refactor, testing, test-gen, test-fix, docs, chore]}
    priority: {enum: [critical, high, medium, low]}
    effort: {enum: [small, medium, large]}
    action: {enum: [Create, Update, Implement, Refactor, Add, Delete, Configure, Test, Fix]}
    scope: {type: [string, array]}
    excludes: *texts
    focus_paths: *texts
    files:
      type: array
      items:
        type: object
        required: [path]
        properties:
          {path: *text, action: {enum: [modify, create, delete]}, target: *text, change: *text, changes: *texts, conflict_risk: *level}
    implementation:
      type: array
      items: {type: [string, object], required: [step, description]}
    test:
      type: object
      properties:
        {commands: {type: [array, object]}, unit: *texts, integration: *texts, manual_checks: *texts, success_metrics: *texts}
    pre_analysis:
      type: array
      items: {type: object, required: [step, action], properties: {on_error: {enum: [fail, skip_optional, continue]}}}
    meta:
      type: object
      properties:
        execution_config:
          type: object
          properties: {method: {enum: [agent, cli]}, cli_tool: {enum: [codex, gemini, qwen, auto]}, enable_resume: {type: boolean}}
    cli_execution: *object
    code_skeleton: *object
    risks: {type: array, items: *object}
    status: {enum: [pending, in_progress, active, completed, failed, skipped, blocked]}
    executed_at: *text
    result:
      type: object
      properties:
        {success: {type: boolean}, files_modified: *texts, summary: *text, error: *text, convergence_verified: {type: array}}
