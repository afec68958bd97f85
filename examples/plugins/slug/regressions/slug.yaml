kind: RegressionSuite
api_version: 1
plugin: slug
cases:
  - name: joins the words
    command: slug.make
    input: { title: 'Mind the gap, please!' }
    expect: { output: mind-the-gap-please }

  - name: needs a title
    command: slug.make
    expect: { error: needs a title }
