kind: Service
api_version: 1
id: forge
http:
  origin: https://api.github.com
  methods: [GET]
  paths: [/repos/*/*/issues]
  credential:
    from: { file: /etc/station/forge-token }
