// The services that act for a plugin.
import type { HttpService, Service, ServiceType } from '../../schemas/documents.js';
import type { Problem } from '../../schemas/errors.js';
import type { Json } from '../../schemas/json.js';
import type { Directory } from './folders.js';
import type { Network, NetworkPolicy, StreamedAnswer, StreamedRequest } from './network.js';
import type { Effect, EffectAnswer } from './runtime.js';

export interface ServiceContext {
  /** The name by which the service was called. */
  name: string;
  /** When it aborts, the service stops and rejects. */
  signal: AbortSignal;
  /** What is left of the call's byte budget. */
  max_bytes: number;
  /** Gives `work` the caller's workspace as a directory, with the caller's access. */
  inDirectory<Result>(work: (directory: Directory) => Promise<Result>): Promise<Result>;
  /** Reads or writes one file as the caller's own effect. It is absent where the caller is no invocation. */
  file?: (effect: Extract<Effect, { kind: 'read' | 'write' }>) => Promise<EffectAnswer>;
  /** Records a further request before it is sent, as for a redirect. It too is absent where the caller is no invocation. */
  noteRequest?: (summary: string) => void;
}

export interface SettingsCheck<Settings> {
  checkSettings(check: (current: Settings) => void): void;
}

/** K6. Trusted code that acts for a plugin. Nothing that it answers or throws may hold a secret. */
export interface ServiceAdapter<Settings> {
  /** Why it cannot work on this machine now, if it cannot: a missing secret or program. */
  unavailable(settings: Settings): Promise<Problem | undefined>;
  /** Whether it would refuse every call that a plugin makes for this command, so that callers need not be shown the tool. */
  withholds?(settings: Settings, command: string): boolean;
  /** A few words on an unchecked request, for the record of effects. */
  summary(request: Json): string;
  /**
   * R4. `context.checkSettings` throws unless `check` accepts the current settings. Until the call ends or gives
   * another check, `check` runs again whenever the grant changes, and ends the call by throwing.
   */
  call(settings: Settings, request: Json, context: ServiceContext & SettingsCheck<Settings>): Promise<unknown>;
}

export interface RelayContext extends Pick<ServiceContext, 'name' | 'signal'> {
  /** What the server holds in place of the credential. */
  placeholder: string | undefined;
}

export type Services = { [Type in ServiceType]?: ServiceAdapter<NonNullable<Service[Type]>> } & {
  /** Answers an MCP server's request that has passed the Service's rules. */
  http?: { relay?(http: HttpService, request: StreamedRequest, context: RelayContext): Promise<StreamedAnswer> };
  /** Only a real proxy carries connections. */
  proxy?: { network?(policy: NetworkPolicy): Network };
};
