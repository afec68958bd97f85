// npm run simulate -- FIRST COUNT: plays many histories, and lists those that fail.
import { play } from './history.js';

const [first = 1, count = 10_000] = process.argv.slice(2).map(Number);
let failed = 0;
for (let seed = first; seed < first + count; seed++) {
  await play(seed).catch((error) => console.log(++failed <= 3 ? error.message : error.message.split('\n')[0]));
}
console.log(`${count - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
