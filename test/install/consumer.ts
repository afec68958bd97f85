// What run.js compiles and runs beside an installed copy of the package.
import { openStation, StationError, type Code, type Status } from 'stationmaster';

const station = openStation({ home: 'home' });
await station.reconcile();
const status: Status = station.status();
const notes = await station.call<string[]>('notes.list');
const refusal = await station.call('no.such').catch((error: unknown) => error instanceof StationError);
await station.close();
console.log(JSON.stringify({ notes, refusal, status }));

// @ts-expect-error Codes are a closed set, so these are the real types and not `any`.
export const unknownCode: Code = 'no_such_code';
