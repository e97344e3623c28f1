# inputs: {"word": "a/b?c#d \"é\" &x=1", "rows": {"all": [1, {"k": null}]}}
# inputs: {"word": "", "rows": {"all": []}, "note": "fine"}
# inputs: {"word": "..", "rows": {}}
# inputs: {"word": "x", "rows": {}, "note": "one\nX-Admin: yes"}
kind: workflow
name: requests
inputs:
  word: {type: string}
  rows: {type: object}
  note: {type: string, required: false}
steps:
  - id: send
    type: http
    method: POST
    url: "{{ env.API }}/echo/{{ inputs.word }}?own=a%20b&q={{ inputs.word }}&key={{ secrets.KEY }}#part"
    query: {padded: " x ", rows: "{{ inputs.rows.all }}"}
    headers: {X-Note: "note {{ inputs.note }}."}
    body:
      type: json
      data:
        word: "{{ inputs.word }}"
        digits: "12"
        said: "say {{ inputs.word }}"
        second: "{{ inputs.rows.all[1] }}"
        key: "k {{ secrets.KEY }}"
        inner: {"{{ inputs.word }}": ["{{ inputs.note }}", '{{ "{{" }}#start.word#}}']}
  - id: flag
    type: http
    method: POST
    url: "{{ env.API }}/echo?bare"
    query: {q: "{{ inputs.word }}"}
    body: {type: x-www-form-urlencoded, data: {spelled: start.word, word: "{{ inputs.word }}"}}
outputs:
  status: "{{ send.status_code }}"
  both: "{{ send.status_code }} and {{ flag.status_code }}"
