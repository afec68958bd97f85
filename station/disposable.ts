// K7. The only place that makes a station for code that nobody has accepted yet.
import type { Description, Grant, Manifest } from '../schemas/documents.js';
import { StationError } from '../schemas/errors.js';
import type { Receipt } from '../schemas/verifier.js';
import type { LogKeeper } from './invoke/server-logs.js';
import { placeholderSecret } from './invoke/server-start.js';
import type { ExecutionPorts } from './ports/ports.js';
import type { Serving } from './registry/registry.js';
import { Station } from './station.js';
import { Artifacts } from './store/artifacts.js';
import { Store } from './store/store.js';
import { type Answerer, stubServices } from './stub-services.js';

interface DisposableOptions {
  /** The station reads the artifacts that it lacks from here. */
  artifacts?: Artifacts;
  answer?: Answerer;
}

/** The real kernel on an in-memory store. Its ports hold no secret and no real service, whatever ports it is given. */
export class DisposableStation extends Station {
  constructor({ runtimes, directories, servers }: ExecutionPorts, { artifacts, answer }: DisposableOptions = {}) {
    const store = Store.inMemory();
    const ports = { runtimes, directories, servers, services: stubServices(answer), readSecret: placeholderSecret };
    super(store, ports, new Artifacts(store, artifacts), 'probe');
  }

  /** A log would go with the station. */
  override logKeeper(): LogKeeper {
    return () => '`station add --verbose` shows its whole log';
  }

  async close(): Promise<void> {
    await this.serverPool.close();
    this.store.close();
  }

  /** Makes a plugin serve without passing the gate. */
  publish(manifest: Manifest, grant: Grant, description: Description, receipt: Receipt | null): void {
    const generation = this.registry.install(manifest, description, receipt);
    this.registry.switch([{ plugin: manifest.id, to: { generation, grant } }], receipt?.commit ?? '');
  }

  /** Publishes it for test calls. A plugin is often disabled until its fix lands, and both versions must run for the fix to be judged. */
  serve(manifest: Manifest, grant: Grant, description: Description): void {
    this.publish(manifest, { ...grant, disabled: false }, description, null);
  }

  /** What serves `command`. A grant's list of commands limits callers, but a test may try any that the manifest declares. */
  servingFor(command: string): Serving {
    const serving = this.registry.serving(this.registry.owner(command) ?? '');
    if (!serving) throw new StationError('command_unknown', `no plugin serves the command ${command}`);
    return serving;
  }
}
