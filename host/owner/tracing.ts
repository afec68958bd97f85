// OpenTelemetry traces of calls and passes, in the semantic conventions for MCP. A span is made once its work has ended, from
// names, states and error codes alone: no input, output or error message is given to it.
import {
  type Attributes,
  type Context,
  defaultTextMapGetter,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import type { PassReport } from '../../reconciler/reconciler.js';
import { outlasts } from '../../schemas/abort.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import type { ServerMethod } from '../../schemas/server.js';
import type { Invocation } from '../../station/invoke/records.js';
import type { EndedToolCall } from './operations/calls.js';

const EXPORTERS = { 'http/protobuf': ProtobufExporter, 'http/json': JsonExporter };

interface Ended {
  name: string;
  kind: SpanKind;
  start: Date;
  end: Date;
  attributes: Attributes;
  error_type: string | undefined;
}

/** A resource's address is an input, so only tools and prompts are named. */
function mcpNaming(method: ServerMethod, target: string): Pick<Ended, 'name' | 'attributes'> {
  const named = {
    'tools/call': { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': target },
    'prompts/get': { 'gen_ai.prompt.name': target },
  }[method as string];
  return { name: named ? `${method} ${target}` : method, attributes: { 'mcp.method.name': method, ...named } };
}

const errorType = (error: Invocation['error']): string | undefined =>
  error?.code === 'plugin_error' ? 'tool_error' : error?.code;

function invocationSpan({
  id,
  command,
  plugin,
  generation,
  caller,
  commit,
  started_at,
  ended_at,
  error,
}: Invocation): Ended {
  return {
    name: `invoke ${command}`,
    kind: SpanKind.INTERNAL,
    start: new Date(started_at),
    end: new Date(ended_at ?? started_at),
    attributes: {
      'station.invocation.id': id,
      'station.plugin': plugin,
      'station.generation': generation,
      'station.caller': caller,
      'vcs.ref.head.revision': commit,
    },
    error_type: errorType(error),
  };
}

export class Tracing {
  readonly #provider: TracerProvider;
  readonly #tracer: Tracer;

  /** The exporters read their endpoint and headers from the usual variables. */
  constructor(station: string) {
    const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: own, OTEL_EXPORTER_OTLP_PROTOCOL: general } = process.env;
    const protocol = own || general || 'http/protobuf';
    if (!Object.hasOwn(EXPORTERS, protocol))
      throw new StationError('usage', `traces cannot be sent with the OTLP protocol ${protocol}`, {
        hint: 'set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf or http/json',
      });
    const exporter = new EXPORTERS[protocol as keyof typeof EXPORTERS]({ timeoutMillis: LIMITS.shutdown_grace_ms });
    const resource = resourceFromAttributes({ 'service.name': 'stationmaster', 'service.instance.id': station });
    this.#provider = new TracerProvider({
      resource: resource.merge(detectResources({ detectors: [envDetector] })),
      spanProcessors: [new BatchSpanProcessor({ exporter })],
    });
    this.#tracer = this.#provider.getTracer('stationmaster');
  }

  toolCall({ method, name, environment, caller, started, error, invocations, server, client }: EndedToolCall): void {
    const naming = mcpNaming(method, name);
    const attributes = {
      ...naming.attributes,
      'jsonrpc.request.id': client?.request_id,
      'mcp.protocol.version': client?.protocol_version,
      'network.transport': client?.transport,
      'station.environment': environment,
      'station.caller': caller,
    };
    const remote = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, { ...client }, defaultTextMapGetter);
    const own = {
      name: naming.name,
      kind: SpanKind.SERVER,
      start: started,
      end: new Date(),
      attributes,
      error_type: errorType(error),
    };
    const parent = this.#record(own, remote);
    for (const invocation of invocations) {
      const span = invocationSpan(invocation);
      const request = invocation.id === server?.invocation ? mcpNaming(method, server.name) : undefined;
      const asClient = request && {
        name: request.name,
        kind: SpanKind.CLIENT,
        attributes: { ...request.attributes, ...span.attributes },
      };
      this.#record({ ...span, ...asClient }, parent);
    }
  }

  invocation(invocation: Invocation): void {
    this.#record(invocationSpan(invocation), ROOT_CONTEXT);
  }

  pass({ state, commit, changes, problems }: PassReport, duration_ms: number): void {
    const attributes = {
      'station.state': state,
      'vcs.ref.head.revision': commit ?? undefined,
      'station.changes': changes.slice(0, LIMITS.notify_lines).map(({ plugin, outcome }) => `${plugin} ${outcome}`),
    };
    const times = { start: new Date(Date.now() - duration_ms), end: new Date() };
    this.#record(
      { name: 'reconcile', kind: SpanKind.INTERNAL, ...times, attributes, error_type: problems[0]?.code },
      ROOT_CONTEXT,
    );
  }

  /** A collector that is down costs its spans, and a moment. */
  async close(): Promise<void> {
    await outlasts(
      this.#provider.shutdown().catch(() => {}),
      LIMITS.shutdown_grace_ms,
    );
  }

  #record({ name, kind, start, end, attributes, error_type }: Ended, parent: Context): Context {
    const span = this.#tracer.startSpan(
      name,
      { kind, startTime: start, attributes: { ...attributes, 'error.type': error_type } },
      parent,
    );
    if (error_type !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
    span.end(end);
    return trace.setSpan(parent, span);
  }
}
