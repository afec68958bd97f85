import { CONFIG_ERRORS } from './errors/config.js';
import type { Next } from './errors/entry.js';
import { FORGE_ERRORS } from './errors/forge.js';
import { ENVIRONMENT_ERRORS } from './errors/environment.js';
import { GIT_ERRORS } from './errors/git.js';
import { HOST_ERRORS } from './errors/host.js';
import { RECONCILER_ERRORS } from './errors/reconciler.js';
import { REVIEW_ERRORS } from './errors/review.js';
import { RUNTIME_ERRORS } from './errors/runtime.js';
import { SERVER_ERRORS } from './errors/server.js';
import { SERVICE_ERRORS } from './errors/service.js';
import { STATION_ERRORS } from './errors/station.js';

export const ERRORS = {
  ...CONFIG_ERRORS,
  ...GIT_ERRORS,
  ...FORGE_ERRORS,
  ...RECONCILER_ERRORS,
  ...STATION_ERRORS,
  ...RUNTIME_ERRORS,
  ...ENVIRONMENT_ERRORS,
  ...SERVER_ERRORS,
  ...SERVICE_ERRORS,
  ...HOST_ERRORS,
  ...REVIEW_ERRORS,
};

export type Code = keyof typeof ERRORS;

/** A spot in a config repo. `file` is relative to the config root; lines and columns count from 1. */
export interface Place {
  file: string;
  line?: number;
  column?: number;
}

/** An error as data: what happened, where, and what to do next. */
export interface Problem extends Partial<Place> {
  code: Code;
  message: string;
  hint: string;
}

export type Details = Partial<Place> & { hint?: string };

export function problem(code: Code, message: string, details: Details = {}): Problem {
  return { code, message, ...details, hint: details.hint ?? ERRORS[code][2] };
}

/** `file:line:column`, as far as they are known. */
export function placeText({ file, line, column }: Partial<Place>): string {
  return [file, line, column].filter((part) => part !== undefined).join(':');
}

export function nextAfter({ code }: Problem): Next {
  return ERRORS[code][0];
}

export class StationError extends Error {
  readonly problem: Problem;

  constructor(code: Code, message: string, details?: Details) {
    super(message);
    this.name = 'StationError';
    this.problem = problem(code, message, details);
  }

  static from({ code, message, ...details }: Problem): StationError {
    return new StationError(code, message, details);
  }

  get code(): Code {
    return this.problem.code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function problemOf(error: unknown): Problem {
  if (error instanceof StationError) return error.problem;
  const cause = error instanceof Error && 'code' in error ? String(error.code) : '';
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(cause)) return problem('database_damaged', messageOf(error));
  const isStorage = /^(SQLITE_(FULL|IOERR|READONLY)|ENOSPC|EDQUOT)/.test(cause);
  return problem(isStorage ? 'storage_failed' : 'internal', messageOf(error));
}

export function isStorageFault({ code }: Problem): boolean {
  return code === 'storage_failed' || code === 'database_damaged';
}

/** Whether a call was ended from outside, which says nothing about its plugin. */
export const wasStopped = ({ code }: Problem): boolean => code === 'cancelled' || code === 'plugin_revoked';
