// What the standard verifiers share. Each artifact carries its own copy of the parts that it uses.
import type { Check, Description, Findings } from '../schemas/documents.js';
import type { Json } from '../schemas/json.js';
import type { ProbeFailure } from '../schemas/verifier.js';

/** Failures of the machine. They say nothing about the plugin, so they must not become a final verdict. */
const OUTAGES = ['runtime_failed', 'internal'];
const MESSAGE_CHARS = 500;

export function description(text: string): Description {
  return { api_version: 1, commands: [{ name: 'verify', description: text }] };
}

export function passed(id: string, evidence: Json): Check {
  return { id, required: true, verdict: 'passed', evidence };
}

export function rejected(id: string, evidence: Json): Check {
  return { id, required: true, verdict: 'rejected', evidence };
}

export function isOutage({ code }: ProbeFailure): boolean {
  return OUTAGES.includes(code);
}

export function failureText({ code, message }: ProbeFailure): string {
  return `${code}: ${excerpt(message, 0, MESSAGE_CHARS)}`;
}

/** The check for a step that the probe could not carry out. */
export function failed(id: string, failure: ProbeFailure): Check {
  return { id, required: true, verdict: isOutage(failure) ? 'error' : 'rejected', evidence: failureText(failure) };
}

/** Part of a text, with an ellipsis at each end that was cut. */
export function excerpt(text: string, start: number, length: number): string {
  const end = start + length;
  return `${start > 0 ? '…' : ''}${text.slice(start, end)}${end < text.length ? '…' : ''}`;
}

/** A misspelt setting gives an error verdict, so that it cannot silently make a verifier more lenient. */
export function unusable(key: string, rule: string): Findings {
  const evidence = `cannot use config.${excerpt(key, 0, 100)}: ${rule}`;
  return { checks: [{ id: 'config', required: true, verdict: 'error', evidence }] };
}

/** For a verifier whose one setting is true or false. */
export function misconfigured(config: Record<string, Json>, setting: string): Findings | undefined {
  const wrong = Object.keys(config).find((key) => key !== setting || typeof config[key] !== 'boolean');
  return wrong === undefined ? undefined : unusable(wrong, `the only setting is ${setting}, true or false`);
}
