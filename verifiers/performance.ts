import type { Case, Check, Description, Findings, Manifest } from '../schemas/documents.js';
import type { Probe, VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { description, failed, failureText, isOutage, passed, rejected, unusable } from './checks.js';

type Trial = Pick<Case, 'name' | 'command' | 'input' | 'files' | 'services'>;
type Cost = Pick<Probe['invoke'], 'fuel' | 'error'> & { trial: Trial };

export function describe(): Description {
  return description('Compares the fuel that the candidate and its predecessor use on the same calls.');
}

export function invoke(_command: string, { plugin, before, config }: VerifierInput, host: VerifierHost): Findings {
  const { max_ratio = 1, ...others } = config;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined || typeof max_ratio !== 'number' || max_ratio <= 0)
    return unusable(unknown ?? 'max_ratio', 'the only setting is max_ratio, a number above 0');
  return { checks: [checkFuel(plugin, before, max_ratio, host)] };
}

function trialsOf({ smoke }: Manifest, host: VerifierHost): Trial[] {
  return host.call('evidence', { get: 'suite' })?.cases ?? (smoke ? [{ name: 'smoke', files: {}, ...smoke }] : []);
}

function measure(trials: Trial[], host: VerifierHost): Cost[] {
  return trials.map((trial) => {
    const { command, input, files, services = {} } = trial;
    const { fuel, error } = host.call('probe', { do: 'invoke', command, input, files, services });
    return { trial, fuel, error };
  });
}

function total(costs: Cost[]): number {
  return costs.reduce((sum, { fuel }) => sum + fuel, 0);
}

/** The check passes when there is no usable baseline, since that is not the candidate's fault. */
function uncompared(reason: string): Check {
  return passed('fuel', `nothing was compared: ${reason}`);
}

const UNMETERED: Manifest['runtime'][] = ['native-process', 'mcp-stdio'];

function checkFuel(plugin: Manifest, before: Manifest | null, max_ratio: number, host: VerifierHost): Check {
  if (UNMETERED.includes(plugin.runtime))
    return rejected('fuel', 'a native process uses no fuel, so its performance cannot be shown');
  const trials = trialsOf(plugin, host);
  if (trials.length === 0)
    return rejected('fuel', 'there is nothing to measure: add a regression suite or a smoke call');
  if (!before) return uncompared('this is a first install');
  if (before.sha256 === plugin.sha256) return uncompared('these bytes already serve');
  if (UNMETERED.includes(before.runtime)) return uncompared(`${before.version} is a native process, and uses no fuel`);

  const { error } = host.call('probe', { do: 'install', subject: 'predecessor' });
  if (error && isOutage(error)) return failed('fuel', error);
  if (error) return uncompared(`${before.version} no longer starts (${failureText(error)})`);
  const baseline = measure(trials, host).filter((cost) => !cost.error);
  if (baseline.length === 0) return uncompared(`${before.version} completes none of the calls`);
  return compare(baseline, trials.length - baseline.length, max_ratio, host);
}

function compare(baseline: Cost[], left_out: number, max_ratio: number, host: VerifierHost): Check {
  const { error } = host.call('probe', { do: 'install', subject: 'candidate' });
  if (error) return failed('fuel', error);
  const costs = measure(
    baseline.map(({ trial }) => trial),
    host,
  );
  // A call that fails early uses little fuel, which must not count as an improvement.
  const broken = costs.find((cost) => cost.error);
  if (broken?.error)
    return failed('fuel', { ...broken.error, message: `${broken.trial.name}: ${broken.error.message}` });
  const [predecessor, candidate] = [total(baseline), total(costs)];
  const ratio = Number((candidate / predecessor).toFixed(4));
  const evidence = { calls: costs.length, left_out, predecessor, candidate, ratio, max_ratio };
  return candidate <= predecessor * max_ratio ? passed('fuel', evidence) : rejected('fuel', evidence);
}
