kind: chatflow
name: tools
steps:
  - {id: a, type: tool, toolType: websearch}
  - {id: b, type: tool, toolType: web_search, inputs: {query: "{{ sys.query }}", maxResults: 50}}
  - {id: c, type: tool, toolType: calculator, inputs: {expresion: 1 + 1}}
  - {id: d, type: tool, toolType: url_reader}
  - {id: e, type: extract-text, file: "{{ sys.query }}"}
  - {id: f, type: template-transform, template: "{{ v | uper }}", variables: {v: "{{ c.reslt }}"}}
answer: "{{ f.output }}"
