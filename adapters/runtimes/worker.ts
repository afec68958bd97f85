// The entry of each worker thread. It imports an engine or a compiler only when a job needs it.
import { StationError } from '../../schemas/errors.js';
import { artifactCache } from '../workers/cache.js';
import { ask, serve, startClock } from '../workers/owner.js';
import { Effects, runGuest, type LoadedPlugin } from './guest.js';
import type { CallJob, Compiled, Job, Question } from './jobs.js';
import { Meter, newCounters } from './meter/meter.js';

const guests = artifactCache<LoadedPlugin>();
const counters = newCounters();

async function load({ key, bytes }: CallJob): Promise<LoadedPlugin> {
  const outcome = ask<Compiled>({ kind: 'compiled' } satisfies Question);
  if ('problem' in outcome) throw StationError.from(outcome.problem);
  const compiled = outcome.value;
  const guest =
    compiled.runtime === 'javascript'
      ? (await import('./javascript/script.js')).loadScript(compiled)
      : (await import('./component/instance.js')).loadComponent(compiled);
  guests.set(key, guest, { size: bytes + 1 });
  return guest;
}

async function run(job: Job): Promise<unknown> {
  switch (job.kind) {
    case 'call': {
      const guest = guests.get(job.key) ?? (await load(job));
      startClock();
      return runGuest(guest, job.entry, new Effects(ask), new Meter(job.limits, counters));
    }
    case 'compile_component':
      return (await import('./component/compile.js')).compileComponent(job.bytes);
  }
}

serve(run, (key) => guests.delete(key));
