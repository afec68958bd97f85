// A push webhook is only a hint that the head has moved: nothing in it is used but the name of the branch.
import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { parseJson } from '../../../adapters/fallible.js';
import { readOptionalSecret } from '../../../adapters/secret.js';
import { readAtMost } from '../../../adapters/streams.js';
import type { SecretSource } from '../../../schemas/documents.js';
import { mapping } from '../../../schemas/guards.js';
import { LIMITS } from '../../../schemas/limits.js';
import type { RouteAnswer } from '../http.js';

export const WEBHOOK_RESULTS = ['accepted', 'ignored', 'refused'] as const;

type WebhookAnswer = RouteAnswer & { result: (typeof WEBHOOK_RESULTS)[number] };

const refused = (status: number, body: string): WebhookAnswer => ({ result: 'refused', status, body });

/** Compares digests, so timing reveals neither the secret nor its length. */
function matches(given: string | string[] | undefined, expected: string): boolean {
  const digest = (text: string, encoding: BufferEncoding): Buffer =>
    createHash('sha256').update(text, encoding).digest();
  // Node gives a header's bytes as Latin-1.
  return typeof given === 'string' && timingSafeEqual(digest(given, 'latin1'), digest(expected, 'utf8'));
}

function authentic({ headers }: IncomingMessage, body: Buffer, secret: string): boolean {
  const signature = createHmac('sha256', secret).update(body).digest('hex');
  return (
    matches(headers['x-hub-signature-256'], `sha256=${signature}`) ||
    matches(headers['x-gitea-signature'], signature) ||
    matches(headers['x-gitlab-token'], secret)
  );
}

/** Undefined as soon as it is known to be too large. */
async function bodyOf(request: IncomingMessage): Promise<Buffer | undefined> {
  if (Number(request.headers['content-length']) > LIMITS.webhook_bytes) return undefined;
  const [body, tooLarge] = [request.iterator({ destroyOnReturn: false }), new Error()];
  return readAtMost(body, LIMITS.webhook_bytes, tooLarge).catch((error: unknown) =>
    error === tooLarge ? undefined : Promise.reject(error),
  );
}

/** GitHub's default is a form with the JSON in one field. */
function payloadOf(text: string): unknown {
  return parseJson(text.startsWith('payload=') ? (new URLSearchParams(text).get('payload') ?? '') : text);
}

export async function receiveWebhook(
  request: IncomingMessage,
  source: SecretSource,
  branch: string,
): Promise<WebhookAnswer> {
  const secret = await readOptionalSecret(source, 'secret_unusable');
  if (!secret) return refused(403, 'this station has no webhook secret, so it takes no webhooks');
  const body = await bodyOf(request);
  if (!body) return refused(413, `the body is larger than ${LIMITS.webhook_bytes} bytes`);
  if (!authentic(request, body, secret)) return refused(401, 'the signature or token does not match the secret');
  const payload = payloadOf(body.toString());
  if (!payload) return refused(400, 'the payload is not JSON');
  if (mapping(payload) && payload.ref === `refs/heads/${branch}`)
    return { result: 'accepted', status: 202, body: 'a pass will follow' };
  return { result: 'ignored', status: 200, body: `the secret matches; this is no push to ${branch}` };
}
