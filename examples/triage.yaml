# Routes a support message by rules, with no model and no network:
#   leat run examples/triage.yaml --query "Order A-1042 arrived broken. I need a refund today!"
kind: chatflow
name: triage
description: Sends a support message to the right team, and says how soon it will be answered.

inputs:
  customer: {type: string, default: there}
  teams:
    type: array[object]
    default:
      - {name: Billing, words: [refund, invoice, charge]}
      - {name: Shipping, words: [delivery, arrived, parcel]}
      - {name: Accounts, words: [password, login]}

steps:
  - id: message
    type: template-transform
    template: "{{ query | trim | lower }}"
    variables: {query: "{{ sys.query }}"}

  - id: matching
    iterate:
      over: "{{ inputs.teams }}"
      output: "{{ match.output }}"
      steps:
        - id: match
          type: template-transform
          template: "{{ team.name if team.words | select('in', message) | list }}"
          variables: {team: "{{ matching.item }}", message: "{{ message.output }}"}

  - id: priority
    branch:
      when:
        any:
          - {left: "{{ message.output }}", op: contains, right: today}
          - {left: "{{ message.output }}", op: contains, right: urgent}
      then:
        - id: urgent
          type: template-transform
          template: "It is marked urgent, {{ customer }}, so expect a reply within the hour."
          variables: {customer: "{{ inputs.customer }}"}

  - id: reply
    type: template-transform
    template: |
      Your message has gone to {{ teams | select | join(' and ') or 'the front desk' }}.
      {{ urgent or 'Expect a reply within two working days.' }}
    variables: {teams: "{{ matching.output }}", urgent: "{{ urgent.output }}"}

answer: "{{ reply.output }}"
