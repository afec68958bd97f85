kind: Service
api_version: 1
id: agent
acp:
  command: [/opt/agent/bin/agent, --acp]
  read: [/opt/agent]
  hosts: [llm.example.com]
  secrets:
    LLM_API_KEY: { file: /etc/station/llm-key }
  permit: [read, edit]
