import type { Check, Description, Findings } from '../schemas/documents.js';
import type { Probe, VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { description, excerpt, failed, passed, rejected, unusable } from './checks.js';

const OUTPUT_CHARS = 2000;

export function describe(): Description {
  return description('Rebuilds the artifact from its source, and requires the pinned digest.');
}

export function invoke(_command: string, { plugin, config }: VerifierInput, host: VerifierHost): Findings {
  const [setting] = Object.keys(config);
  if (setting !== undefined) return unusable(setting, 'there are no settings');
  const { toolchain, entry } = plugin.source ?? {};
  if (!toolchain || !entry)
    return { checks: [rejected('toolchain', 'the manifest must declare a source, with a toolchain and an entry')] };

  const built = host.call('probe', { do: 'build' });
  const ran = checkRun(toolchain, built);
  if (ran.verdict !== 'passed') return { checks: [ran] };
  if (built.sha256 === null) return { checks: [ran, rejected('entry', `the build wrote no ${entry}`)] };
  if (built.sha256 !== plugin.sha256)
    return { checks: [ran, rejected('digest', { expected: plugin.sha256, actual: built.sha256 })] };
  return { checks: [ran, passed('digest', `the rebuilt ${entry} has the pinned digest`), checkEntry(entry, host)] };
}

function tail(text: string): string {
  return excerpt(text, Math.max(0, text.length - OUTPUT_CHARS), OUTPUT_CHARS);
}

function checkRun(toolchain: string, { error, exit_code, stdout, stderr }: Probe['build']): Check {
  if (error) return failed('toolchain', error);
  if (exit_code === 0) return passed('toolchain', `${toolchain} exited with 0`);
  return rejected('toolchain', { exit_code, stdout: tail(stdout), stderr: tail(stderr) });
}

/** The digests match by now, so loading the candidate is the same as loading what was built. */
function checkEntry(entry: string, host: VerifierHost): Check {
  const failure =
    host.call('probe', { do: 'install', subject: 'candidate' }).error ?? host.call('probe', { do: 'describe' })?.error;
  return failure ? failed('entry', failure) : passed('entry', `${entry} loads and describes itself`);
}
