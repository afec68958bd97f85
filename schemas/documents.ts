import type {
  Contract,
  Grant as WrittenGrant,
  Identity,
  Manifest,
  Service,
  StationDocument,
  Suite,
  Verifier,
  WorkspaceSettings,
  WrittenEnvironment,
} from './generated/types.js';

export type * from './generated/types.js';

/**
 * Loading adds the Service documents that a grant names. They are part of its authority, so a change to one is
 * a change to each grant that names it: verified, made a policy revision, and rolled back like any other.
 */
export type Grant = WrittenGrant & { service_documents?: Service[] };

/** Narrowing (R4) adds the first four of these fields, which take effect at once and play no part in resolving. */
export type Environment = WrittenEnvironment & {
  /** Selected plugins whose tools are hidden, while their tool gates and hooks still run. */
  withdrawn?: string[];
  /** It limits the tools like `tools`, but may name some that do not exist. */
  only?: string[];
  /** Settings that hold beside `workspace`. */
  narrower_workspaces?: WorkspaceSettings[];
  /** Those of its model Service's models that runs may still ask. */
  only_models?: string[];
  /** Loading adds the model's Service, so that a change to it is a change to the environment. */
  model_document?: Service;
  /** Loading adds that of station.yaml, since the names under `callers` mean nothing without it. */
  identity?: Identity;
};

export function modelsOf({ only_models, model_document }: Environment): string[] {
  return only_models ?? model_document?.model?.models ?? [];
}

/** The command by which a plugin contributes to an environment. It has no route. */
export const RESOLVE = 'resolve';

/** The target kind of a plugin that drives runs. Its command `ID.next` is no tool. */
export const LOOP_KIND = 'actor-loop';

export function routedCommands({ commands }: Manifest): string[] {
  return commands.filter((command) => command !== RESOLVE);
}

/** A grant without a list of commands gives them all. Whether it is disabled is a separate question. */
export function givesCommand({ commands }: Grant, command: string): boolean {
  return commands?.includes(command) ?? true;
}

/** Any document of a config repo, after loading: defaults filled in, sets sorted, digests bare and lower-case. */
export type Document = StationDocument | Manifest | Grant | Contract | Verifier | Suite | Service | Environment;

/** The sections of which a Service has exactly one, and the capability that a call to each needs. */
export const SERVICE_TYPES = {
  model: 'service-call',
  http: 'service-call',
  toolchain: 'toolchain-use',
  builder: 'service-call',
  proxy: 'service-call',
  acp: 'service-call',
} as const;

export type ServiceType = keyof typeof SERVICE_TYPES;

export function typesOf(service: Service): ServiceType[] {
  return (Object.keys(SERVICE_TYPES) as ServiceType[]).filter((type) => service[type] !== undefined);
}

/** A loaded Service has exactly one type. */
export function typeOf(service: Service): ServiceType {
  return typesOf(service)[0] ?? 'http';
}
