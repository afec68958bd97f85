// What each MCP server had written to standard error when it last crashed or timed out.
import { problemOf, StationError } from '../../schemas/errors.js';
import { Setting } from '../store/setting.js';
import type { Store } from '../store/store.js';

export const SERVER_LOG_PREFIX = 'server_log:';

export function serverLog(store: Store, plugin: string): Setting<{ at: string; text: string }> {
  return new Setting(store, SERVER_LOG_PREFIX + plugin);
}

/** Keeps the log of a failure where its reader can get it, and returns a few words on how. */
export type LogKeeper = (text: string) => string | undefined;

export function keeperIn(store: Store, plugin: string): LogKeeper {
  return (text) => {
    serverLog(store, plugin).set({ at: new Date().toISOString(), text });
    return `\`station log --stderr ${plugin}\` shows its whole log`;
  };
}

/** Keeps the log if the error is the server's own fault, and then says so in the error's hint. */
export function withLogKept(error: unknown, text: string, keep: LogKeeper): unknown {
  const found = problemOf(error);
  const own = ['plugin_trapped', 'timed_out', 'memory_exhausted', 'description_invalid'].includes(found.code);
  const where = own && text.trim() ? keep(text) : undefined;
  return where ? StationError.from({ ...found, hint: `${found.hint}; ${where}` }) : error;
}
