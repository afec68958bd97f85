import type { Owner } from '../owner.js';
import { collect, type Collection, type Removed } from './gc.js';

export interface UpkeepOperations {
  gc(request: Collection): Promise<Removed>;
}

export function upkeepOperations({ station, passes }: Owner): UpkeepOperations {
  // A pass stores artifacts before anything names them. The turn comes first, so that no pass waits for a large import.
  return { gc: (request) => station.allocations.inTurn(() => passes.between(() => collect(station, request))) };
}
