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
  - {id: message, type: set, values: {text: "{{ sys.query | trim | lower }}"}}

  - id: matching
    iterate:
      over: "{{ inputs.teams }}"
      output: "{{ match.team }}"
      steps:
        - id: match
          type: set
          if: matching.item.words | select('in', message.text) | list
          values: {team: "{{ matching.item.name }}"}

  - id: urgent
    type: set
    if: "'today' in message.text or 'urgent' in message.text"
    values: {note: "It is marked urgent, {{ inputs.customer }}, so expect a reply within the hour."}

answer: |-
  Your message has gone to {{ matching.output | select | join(' and ') or 'the front desk' }}.
  {{ urgent.note or 'Expect a reply within two working days.' }}
