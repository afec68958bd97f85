kind: RegressionSuite
api_version: 1
plugin: compiler
cases:
  - name: writes the files and names the entry
    command: compiler.build
    input: { files: { src/a.js: 'export {};' } }
    services:
      join-js: [{ exit_code: 0, stdout: '', stderr: '' }]
    expect:
      output: { entry: out/plugin.mjs, log: '' }
      files: { src/a.js: 'export {};' }

  - name: hands back the log of a failed build
    command: compiler.build
    services:
      join-js: [{ exit_code: 1, stdout: '', stderr: SyntaxError }]
    expect:
      output: { entry: null, log: SyntaxError }
