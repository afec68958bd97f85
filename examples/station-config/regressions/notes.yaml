kind: RegressionSuite
api_version: 1
plugin: notes
cases:
  - name: starts empty
    command: notes.list
    expect: { output: [] }

  - name: lists the oldest note first
    command: notes.list
    files:
      notes/000001.txt: buy milk
      notes/000002.txt: call home
    expect:
      output: [buy milk, call home]

  - name: adds a note after the last
    command: notes.add
    input: { text: call home }
    files:
      notes/000001.txt: buy milk
    expect:
      files:
        notes/000001.txt: buy milk
        notes/000002.txt: call home

  - name: refuses a note without text
    command: notes.add
    expect: { error: needs a text }
