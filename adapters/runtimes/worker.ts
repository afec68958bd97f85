// The entry of each worker thread. It imports an engine or a compiler only when a job needs it.
import { StationError } from '../../schemas/errors.js';
import { artifactCache } from '../workers/cache.js';
import { ask, serve, startClock, unstoppably } from '../workers/owner.js';
import { Effects, runGuest, type LoadedPlugin } from './guest.js';
import { pageDiscarder } from './javascript/discard.js';
import { compileEngine } from './javascript/metered-engine.js';
import type { CallJob, Component, Job, Question } from './jobs.js';
import { Meter, newCounters } from './meter/meter.js';

const components = artifactCache<LoadedPlugin>();
const counters = newCounters();
let scripts: ((source: string) => LoadedPlugin) | undefined;
let instances: typeof import('./component/instance.js') | undefined;

function compiled(): Component {
  const outcome = ask<Component>({ kind: 'compiled' } satisfies Question);
  if ('problem' in outcome) throw StationError.from(outcome.problem);
  return outcome.value;
}

/** Gives the function that loads the plugin. */
async function loaderOf(code: CallJob['code']): Promise<() => LoadedPlugin> {
  if (code.runtime === 'javascript') {
    scripts ??= (await import('./javascript/script.js')).scriptsOn(compileEngine(), pageDiscarder(unstoppably));
    const script = scripts(code.source);
    return () => script;
  }
  const { loadComponent } = (instances ??= await import('./component/instance.js'));
  return () => {
    const component = components.get(code.key) ?? loadComponent(compiled());
    components.set(code.key, component, { size: code.bytes + 1 });
    return component;
  };
}

async function prepare(job: Job): Promise<() => unknown> {
  if (job.kind === 'compile_component') {
    const { compileComponent } = await import('./component/compile.js');
    return () => compileComponent(job.bytes);
  }
  const load = await loaderOf(job.code);
  return () => {
    const guest = load();
    startClock();
    return runGuest(guest, job.entry, new Effects(ask), new Meter(job.limits, counters));
  };
}

serve(prepare, (key) => components.delete(key));
