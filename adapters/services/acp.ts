// The acp service: runs the operator's agent in the sandbox, in its caller's workspace.
import { setTimeout as sleep } from 'node:timers/promises';
import { unlessAborted } from '../../schemas/abort.js';
import type { AcpService, SecretSource } from '../../schemas/documents.js';
import { messageOf, problemOf, StationError } from '../../schemas/errors.js';
import { same } from '../../schemas/json.js';
import { LIMITS, TOOLCHAIN_LIMITS } from '../../schemas/limits.js';
import { clip } from '../../schemas/text.js';
import type { Secret } from '../../station/ports/credentials.js';
import type { Directories, Directory } from '../../station/ports/folders.js';
import type { Network } from '../../station/ports/network.js';
import type { Confined, Sandbox } from '../../station/ports/sandbox.js';
import type { ServiceAdapter, ServiceContext } from '../../station/ports/services.js';
import { killAndWait } from '../confined.js';
import { withAgentDirectory } from './acp-directory.js';
import { textFiles } from './acp-files.js';
import type { AcpSession, AgentAnswer } from './acp-session.js';
import { proxyNetwork } from './proxy.js';
import { programOf, tailOf } from './toolchain.js';

type Prepared = Pick<AcpSession, 'scrub'> & { program: string; variables: Record<string, string> };

/** An agent's connections are not recorded one by one. They close when its process ends. */
function networkOf(name: string, hosts: string[]): Network {
  return proxyNetwork({
    proxies: () => new Map([[name, { hosts, allow_private: false }]]),
    refused() {},
    open: () => ({ carried() {}, closed() {} }),
  });
}

async function answerOf(process: Confined, session: AcpSession, context: ServiceContext): Promise<AgentAnswer> {
  const stderr = tailOf(process.stderr).catch(() => '');
  process.stdin.on('error', () => {});
  try {
    const { converse } = await import('./acp-session.js');
    return await unlessAborted(converse(process, session, context), context.signal);
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof StationError) throw error;
    // Give an exiting agent a moment to write its reason to standard error.
    await Promise.race([process.ended, sleep(LIMITS.acp_exit_ms)]);
    const { code, limit } = await killAndWait(process);
    if (limit) throw StationError.from(limit);
    const cause =
      code === null ? clip(session.scrub(messageOf(error)), LIMITS.model_error_chars) : `it exited with ${code}`;
    const output = session.scrub(await stderr);
    const tail = output.trim().slice(-LIMITS.model_error_chars);
    throw new StationError('acp_failed', `the agent ${context.name} failed: ${cause}${tail && `: ${tail}`}`);
  } finally {
    await killAndWait(process);
  }
}

/** A Service's `env` overrides `baseEnv`. */
export function acpService(
  sandbox: Sandbox,
  directories: Directories,
  baseEnv: Record<string, string>,
  readSecret: (source: SecretSource) => Promise<Secret>,
): ServiceAdapter<AcpService> {
  async function prepare(settings: AcpService): Promise<Prepared> {
    const program = programOf(settings, baseEnv, 'acp_unavailable');
    const loaded = await Promise.all(
      Object.entries(settings.secrets).map(async ([variable, source]) => ({ variable, ...(await readSecret(source)) })),
    );
    return {
      program,
      variables: Object.fromEntries(loaded.map(({ variable, value }) => [variable, value])),
      scrub: (text: string): string => loaded.reduce((rest, { scrub }) => scrub(rest), text),
    };
  }

  return {
    unavailable: async (settings) =>
      (await sandbox.unavailable()) ?? prepare(settings).then(() => undefined, problemOf),
    summary: () => '',
    async call(settings, request, context) {
      const { task } = (request ?? {}) as { task?: unknown };
      if (typeof task !== 'string' || !task.trim() || !same(request, { task }))
        throw new StationError('request_invalid', 'an agent takes { task }, a text');
      const { command, env, read, hosts, permit } = settings;
      context.checkSettings((current) => {
        const lists = ['read', 'hosts', 'permit'] as const;
        const lost = lists.find((list) => settings[list].some((item) => !new Set<string>(current[list]).has(item)));
        if (lost)
          throw new StationError('capability_denied', `the agent ${context.name} has lost entries in its ${lost}`);
      });
      const { program, variables, scrub } = await prepare(settings);
      const cwd = await directories.create([]);
      const run = async (workspace: Directory, onDisk: Directory): Promise<AgentAnswer> => {
        const files = textFiles(workspace, context);
        context.signal.throwIfAborted();
        const process = await sandbox.spawn({
          argv: [program, ...command.slice(1)],
          env: { ...baseEnv, ...env, ...variables },
          // The session names the workspace. A program that started there could load the caller's code, as `python -m` does.
          cwd: { path: cwd, writable: false },
          state: onDisk,
          read: [program, ...read],
          limits: TOOLCHAIN_LIMITS,
          ...(hosts.length > 0 && { network: networkOf(context.name, hosts) }),
        });
        return answerOf(process, { task, cwd: workspace.path, files, permit, scrub }, context);
      };
      try {
        return await context.inDirectory((workspace) =>
          withAgentDirectory(workspace, scrub, (onDisk) => run(workspace, onDisk)),
        );
      } finally {
        await directories.remove(cwd);
      }
    },
  };
}
