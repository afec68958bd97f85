# For an MCP client. For `station run`, also select a loop and add an agent section.
kind: Environment
api_version: 1
id: builder
plugins: [plugin-builder]
