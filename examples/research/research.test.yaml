flow: research.yaml
cases:
  - name: it searches, reads and calculates
    query: How much longer is the North Bridge than the South Bridge, in percent?
    mocks:
      model:
        - tool_calls: [{name: web_search, arguments: {query: North Bridge South Bridge length}}]
        - tool_calls: [{name: url_reader, arguments: {url: "https://example.com/bridges"}}]
        - tool_calls: [{name: calculator, arguments: {expression: (1840 - 1280) / 1280 * 100}}]
        - text: "It is 43.75% longer [1].\n\nSources:\n[1] https://example.com/bridges"
      web_search:
        results: [{title: Bridges, url: "https://example.com/bridges", content: The two bridges compared.}]
      url_reader: {content: "The North Bridge is 1,840 m long, and the South Bridge 1,280 m."}
    expect:
      answer: {contains: "[1] https://example.com/bridges"}
      calls:
        model: # each round is shown the result of the one before
          - {contains: A search snippet is not a source}
          - {contains: The two bridges compared}
          - {contains: "1,840 m"}
          - {contains: "43.75"}

  - name: a page that cannot be read does not end the turn
    query: How long is the North Bridge?
    mocks:
      model:
        - tool_calls: [{name: url_reader, arguments: {url: "https://example.com/gone"}}]
        - tool_calls: [{name: url_reader, arguments: {url: "https://example.org/north"}}]
        - text: "1,840 m [1].\n\nSources:\n[1] https://example.org/north"
      url_reader:
        - error: 404 Not Found
        - content: The North Bridge is 1,840 m long.
    expect:
      answer: {contains: "1,840 m [1]"}
      calls:
        model: {contains: 404 Not Found}

  - name: an answer from memory is withheld
    query: How long is the North Bridge?
    mocks:
      model: {text: About two kilometres.}
    expect:
      answer: I found no source for that.

  - name: so is one after a failed search
    query: How long is the North Bridge?
    mocks:
      model:
        - tool_calls: [{name: web_search, arguments: {query: North Bridge length}}]
        - text: About two kilometres.
      web_search: {error: connection refused}
    expect:
      answer: I found no source for that.
