// Each check of loop-contract has a faulty loop or log that it rejects.
import assert from 'node:assert/strict';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pin } from '../../dist/host/repo/authoring/pin.js';
import { RunLog } from '../../dist/station/run/log.js';
import { EXAMPLE } from '../support/repo.js';
import { story } from '../support/story.js';

const SOURCE = 'sources/default-loop/src/loop.js';

async function evolving(t) {
  const told = await story(t, (repo) =>
    cpSync(join(EXAMPLE, '../plugins/default-loop'), repo.standard().directory, { recursive: true }),
  );
  assert.deepEqual(told.first.brief, ['default-loop ready 1.0.0']);
  const usual = told.repo.read(SOURCE).replace('export function invoke', 'function usual');
  /** Commits a loop that runs `prelude` first, and gives the checks of loop-contract that reject it. */
  const propose = async (prelude) => {
    const code = `${usual}\nexport function invoke(command, view) { const next = usual(command, view); ${prelude}; return next; }\n`;
    await pin(told.repo.write(SOURCE, code).write('artifacts/default-loop.js', code).directory);
    const { state, checks } = (await told.station.land()).of('default-loop');
    assert.equal(state, checks.length > 0 ? 'rejected' : 'ready');
    return checks
      .filter(({ verifier, verdict }) => verifier === 'loop-contract' && verdict === 'rejected')
      .map(({ id }) => id);
  };
  return { ...told, propose };
}

test('each faulty loop is rejected by its check, and a sound one that differs lands', async (t) => {
  const { propose } = await evolving(t);
  assert.deepEqual(
    await propose(
      `if (view.memory === 'new') throw new Error('unknown memory'); if (view.phase === 'inferred') next.memory = 'old'`,
    ),
    [],
  );
  const loops = {
    C1: `if (view.phase === 'started' && view.step === 1) return { action: 'end_step' }`,
    C2: `if (view.phase === 'between' && view.results.some((result) => result.failed)) return { action: 'finish' }`,
    C3: `if (view.memory === 'old') throw new Error('unknown memory')`,
    C4: `if (view.pending.length > 0 && view.results.some((result) => result.failed)) return { action: 'end_step' }`,
    C5: `next.memory = view.step > 0 && !view.reply?.truncated ? 'new' : undefined`,
    C6: `if (view.reply?.truncated) return { action: 'finish' }`,
    C7: `if (view.pending.length > 0) return { action: 'end_step' }`,
    C8: `if (next.action === 'infer') next.model = 'other'`,
  };
  for (const [id, prelude] of Object.entries(loops)) assert.ok((await propose(prelude)).includes(id), id);
});

test('where the kernel makes a fault impossible, a log that has it is still rejected', async (t) => {
  const { propose } = await evolving(t);
  const logs = {
    C0: (event) => (event.type === 'decided' ? { ...event, sha256: 'other' } : event),
    C1: (event) => (event.type === 'tool_call' ? [] : event),
    C2: (event) => (event.type === 'step_ended' ? { ...event, step: 9 } : event),
    C3: (event) => (event.type === 'tool_result' ? { ...event, output: 'lost' } : event),
    C4: (event) => (event.type === 'tool_result' ? [event, event] : event),
    C8: (event) => (event.type === 'run_ended' ? { ...event, usage: { input_tokens: 0, output_tokens: 0 } } : event),
  };
  const events = Reflect.get(RunLog.prototype, 'events');
  for (const [id, tamper] of Object.entries(logs)) {
    const tampering = t.mock.method(RunLog.prototype, 'events', function (run) {
      return events.call(this, run).flatMap(tamper);
    });
    assert.ok((await propose(`'${id}'`)).includes(id), id);
    tampering.mock.restore();
  }
  assert.deepEqual(await propose(`'control'`), []);
});
