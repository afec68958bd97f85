// The parts of the file system that a process was given, by their real paths.
import { pathBelow } from '../../schemas/folders.js';

export interface Area<Broker> {
  path: string;
  /** Without one, Landlock gives the process this area. */
  broker?: Broker;
}

/** The innermost area that holds `real`, since a process's HOME may lie inside its workspace. Of two equal ones, the first. */
export function areaOf<Broker>(areas: Area<Broker>[], real: string): { broker?: Broker; path: string } | undefined {
  let found: { broker?: Broker; path: string } | undefined;
  for (const area of areas) {
    const path = pathBelow(area.path, real);
    if (path !== undefined && path.length < (found?.path.length ?? Infinity)) found = { broker: area.broker, path };
  }
  return found;
}
