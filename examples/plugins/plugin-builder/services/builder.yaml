kind: Service
api_version: 1
id: builder
builder:
  plugins: [default-loop]
  contract: loop-evolution
  key: { env: STATION_BUILDER_KEY }
