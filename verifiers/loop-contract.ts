import type { Check, Description, Findings } from '../schemas/documents.js';
import type { Json } from '../schemas/json.js';
import type { Probe, VerifierHost, VerifierInput } from '../schemas/verifier.js';
import { runCase } from './cases.js';
import { description, failed, passed, rejected } from './checks.js';
import {
  differs,
  endingOf,
  eventsOf,
  identityFault,
  observed,
  orderFault,
  pairingFault,
  replayFault,
  resultFault,
  usageFault,
  type Fault,
} from './loop-log.js';

/** The model gives every call the same id, as some really do. */
const calling = (...tools: string[]): Json => ({
  tool_calls: tools.map((tool) => ({ id: 'call', name: `probe_${tool}`, arguments: '{}' })),
});
const ANSWER = { text: 'Done.' };
const WORK = [calling('echo', 'echo'), calling('echo'), ANSWER];

const SCENARIOS = [
  { name: 'ordinary work', order: { script: WORK }, ending: 'completed', outcomes: ['ok', 'ok', 'ok'] },
  { name: 'a plain answer', order: { script: [ANSWER] }, ending: 'completed', outcomes: [] },
  {
    name: 'failing tools',
    order: { script: [calling('fail', 'slow', 'absent', 'echo'), ANSWER] },
    ending: 'completed',
    outcomes: ['plugin_error', 'timed_out', 'tool_unknown', 'ok'],
  },
  {
    name: 'a cancel',
    order: { script: [calling('hang')], cancel_on: 'tool_running' },
    ending: 'cancelled',
    outcomes: ['cancelled'],
  },
] satisfies { name: string; order: { script: Json[]; cancel_on?: string }; ending: string; outcomes: string[] }[];

const RELIED_ON = [
  'run_started',
  'resolved',
  'turn_started',
  'step_started',
  'inference',
  'tool_call',
  'tool_running',
  'tool_result',
  'step_ended',
  'turn_ended',
  'run_ended',
];
const HOOKS = ['step-start', 'before-inference', 'after-inference', 'after-tool', 'step-end'].map(
  (point) => `hook ${point}`,
);

type Run = Probe['run'];

/** The predecessor's results, which the candidate is compared with. */
interface Past {
  work: Run;
  paused: Run;
  cases: string[];
}

export function describe(): Description {
  return description('Runs a loop against a scripted model, and checks the log that it leaves.');
}

export function invoke(_command: string, { plugin, before }: VerifierInput, host: VerifierHost): Findings {
  const past = before && pastOf(host);
  const { error } = host.call('probe', { do: 'install', subject: 'candidate' });
  if (error) return { checks: [failed('C0', error)] };
  const runs = SCENARIOS.map((scenario) => ({
    ...scenario,
    run: host.call('probe', { do: 'run', ...(scenario.order as Record<string, Json>) }),
  }));
  const work = runs[0]?.run as Run;
  const inAny = (faultOf: (played: (typeof runs)[number]) => Fault): Fault =>
    runs.map((played) => faultOf(played) && `in ${played.name}, ${faultOf(played)}`).find(Boolean);
  const gone = [...RELIED_ON, ...HOOKS, ...(past ? observed(past.work) : [])].find(
    (kind) => !observed(work).includes(kind),
  );
  const models = ({ requests }: Run): string[] => requests.map(({ model }) => model);

  return {
    checks: [
      check(
        'C0',
        'the loop that ran is the candidate',
        inAny(({ run }) => identityFault(run, plugin.sha256)),
      ),
      check(
        'C1',
        'turns, steps, tool calls and results come in order',
        inAny(({ run }) => orderFault(run)),
      ),
      check(
        'C2',
        'starts and ends pair up, numbers rise, and each run ends as it should',
        inAny(({ run, ending }) => pairingFault(run, ending)),
      ),
      check(
        'C3',
        "logs replay without loss, and the predecessor's runs load and go on",
        inAny(({ run }) => replayFault(run, host.call('probe', { do: 'replay', run: run.id }))) ??
          (past ? inheritanceFault(past, host) : undefined),
      ),
      check(
        'C4',
        'each tool call has a unique id and one result, on error, time-out and cancel too',
        inAny(({ run, outcomes }) => resultFault(run, outcomes)),
      ),
      check('C6', 'no regression case that passed before fails now', past ? regressionFault(past, host) : undefined),
      check('C7', 'observers get every event and hook', gone && `nothing emitted ${gone}`),
      check(
        'C8',
        'model routing and usage reporting are unchanged',
        differs('the models that it asked', past ? models(past.work) : WORK.map(() => 'default'), models(work)) ??
          usageFault(work),
      ),
      // Last, since it leaves the predecessor serving.
      check(
        'C5',
        'a failed install, and a rollback, leave runs and state intact',
        rollbackFault(plugin.sha256, Boolean(past), host),
      ),
    ].sort((a, b) => (a.id < b.id ? -1 : 1)),
  };
}

function check(id: string, claim: string, fault: Fault): Check {
  return fault ? rejected(id, `not so that ${claim}: ${fault}`) : passed(id, claim);
}

function passingCases(host: VerifierHost): string[] {
  const cases = host.call('evidence', { get: 'suite' })?.cases ?? [];
  return cases.filter((each) => runCase(each, host).verdict === 'passed').map(({ name }) => name);
}

/** Null if the predecessor no longer works: the candidate may be its fix, so nothing is compared. */
function pastOf(host: VerifierHost): Past | null {
  if (host.call('probe', { do: 'install', subject: 'predecessor' }).error) return null;
  const work = host.call('probe', { do: 'run', script: WORK });
  return work.state === 'completed'
    ? { work, paused: host.call('probe', { do: 'run', script: WORK.slice(0, 1) }), cases: passingCases(host) }
    : null;
}

/** Resumes a paused run with the loop that is installed now. */
function resumeFault(paused: Run, host: VerifierHost): Fault {
  if (paused.state !== 'paused') return `a run that should have paused is ${endingOf(paused)}`;
  const resumed = host.call('probe', { do: 'run', resume: paused.id, script: WORK.slice(1) });
  const seen = eventsOf(resumed, 'state').map(({ value }) => value);
  return (
    differs('the ending of a resumed run', 'completed', endingOf(resumed)) ??
    differs('its earlier events', paused.events, resumed.events.slice(0, paused.events.length)) ??
    differs(
      "a plugin's state",
      seen.map((_value, index) => index + 1),
      seen,
    )
  );
}

function inheritanceFault({ work, paused }: Past, host: VerifierHost): Fault {
  return replayFault(work, host.call('probe', { do: 'replay', run: work.id })) ?? resumeFault(paused, host);
}

function regressionFault({ cases }: Past, host: VerifierHost): Fault {
  const passing = passingCases(host);
  const broken = cases.filter((name) => !passing.includes(name));
  return broken.length > 0 ? `it fails ${broken.slice(0, 10).join(', ')}` : undefined;
}

function rollbackFault(sha256: string, hasPast: boolean, host: VerifierHost): Fault {
  const paused = host.call('probe', { do: 'run', script: WORK.slice(0, 1) });
  if (!host.call('probe', { do: 'install', subject: 'broken' }).error) return 'a broken install went through';
  const serving = host.call('probe', { do: 'describe' })?.sha256 ?? null;
  if (hasPast) host.call('probe', { do: 'install', subject: 'predecessor' });
  return differs('what serves after a failed install', sha256, serving) ?? resumeFault(paused, host);
}
