kind: Service
api_version: 1
id: mail-api
http:
  origin: https://mail.example.com
  methods: [POST]
  paths: [/email]
  credential:
    from: { file: /etc/station/mail-key }
