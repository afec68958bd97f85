// The program of each worker thread, which runs bundled as `worker.cjs`. It loads an engine or a compiler only when a job needs it.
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

function compiled(): Component {
  const outcome = ask<Component>({ kind: 'compiled' } satisfies Question);
  if ('problem' in outcome) throw StationError.from(outcome.problem);
  return outcome.value;
}

async function load({ code }: CallJob): Promise<LoadedPlugin> {
  if (code.runtime === 'javascript') {
    scripts ??= (await import('./javascript/script.js')).scriptsOn(compileEngine(), pageDiscarder(unstoppably));
    return scripts(code.source);
  }
  const component = components.get(code.key) ?? (await import('./component/instance.js')).loadComponent(compiled());
  components.set(code.key, component, { size: code.bytes + 1 });
  return component;
}

async function run(job: Job): Promise<unknown> {
  switch (job.kind) {
    case 'call': {
      const guest = await load(job);
      startClock();
      return runGuest(guest, job.entry, new Effects(ask), new Meter(job.limits, counters));
    }
    case 'compile_component':
      return (await import('./component/compile.js')).compileComponent(job.bytes);
  }
}

serve(run, (key) => components.delete(key));
