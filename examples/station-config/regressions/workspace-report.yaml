kind: RegressionSuite
api_version: 1
plugin: workspace-report
cases:
  - name: counts files and bytes
    command: workspace.report
    files: { a.txt: hello, docs/b.txt: hi }
    expect:
      output: { files: 2, bytes: 7, paths: [a.txt, docs/b.txt] }

  - name: writes a note
    command: workspace.note
    input: { path: note.txt, text: hello }
    expect:
      files: { note.txt: hello }

  - name: reads a file
    command: workspace.read
    input: { path: a.txt }
    files: { a.txt: hello }
    expect:
      output: { path: a.txt, text: hello }

  - name: removes only the named file
    command: workspace.remove
    input: { path: a.txt }
    files: { a.txt: hello, b.txt: hi }
    expect:
      files: { a.txt: null, b.txt: hi }

  - name: cannot write outside its workspace
    command: workspace.note
    input: { path: ../escape.txt, text: hello }
    expect: { error: leaves the allocation }
