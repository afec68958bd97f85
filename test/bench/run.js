// Runs every *.bench.js here, or those named as arguments. Each exports `rows`, an async generator of
// { name, ours, peer, peer_name, rounds, most?, between?, warm_up? }. The two sides take turns, and their medians are
// compared. A side that gives { figure } has measured itself. A row of { name, figure, unit, most } has no peer.
import { readdirSync } from 'node:fs';
import { cpus, release } from 'node:os';

const WARM_UP = 3;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function measure({ ours, peer, rounds, between, warm_up = WARM_UP }) {
  const times = [[], []];
  for (let round = -warm_up; round < rounds; round++) {
    for (const [side, work] of [ours, peer].entries()) {
      await between?.();
      const start = performance.now();
      const own = await work();
      if (round >= 0) times[side].push(own?.figure ?? performance.now() - start);
    }
  }
  return times.map(median);
}

const named = process.argv.slice(2).map((name) => `${name}.bench.js`);
const files =
  named.length > 0 ? named : readdirSync(new URL('.', import.meta.url)).filter((file) => file.endsWith('.bench.js'));
console.log(`${cpus().length} × ${cpus()[0].model}, kernel ${release()}, Node ${process.version}`);
for (const file of files) {
  for await (const row of (await import(`./${file}`)).rows()) {
    if (row.unit) {
      if (row.figure > row.most) process.exitCode = 1;
      console.log(
        `${row.name}: ${row.figure.toFixed(0)} ${row.unit}${row.most ? `, ${row.figure > row.most ? 'MISSES' : 'meets'} the target of ${row.most}` : ''}`,
      );
      continue;
    }
    const [ours, peer] = await measure(row);
    const missed = ours / peer > (row.most ?? Infinity);
    if (missed) process.exitCode = 1;
    const target = row.most ? `, ${missed ? 'MISSES' : 'meets'} the target of ${row.most}` : '';
    console.log(
      `${row.name}: ${ours.toFixed(2)} ms, ${row.peer_name} ${peer.toFixed(2)} ms, ratio ${(ours / peer).toFixed(2)}${target}`,
    );
  }
}
