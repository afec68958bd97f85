// An MCP server that is a sandboxed process.
import { LIMITS } from '../../../schemas/limits.js';
import { failureText, type ServerAnswer, withNote } from '../../../schemas/server-answer.js';
import type { Secret } from '../../../station/ports/credentials.js';
import type { ClientChannel, Server, ServerRequest } from '../../../station/ports/mcp.js';
import type { Confined } from '../../../station/ports/sandbox.js';
import { killAndWait } from '../../confined.js';
import { type ClientOptions, LinkedClient } from './client.js';
import { adviceOnFailure } from './diagnosis.js';
import { ProcessTransport } from './transport.js';

export class ProcessClient extends LinkedClient<ProcessTransport> implements Server {
  constructor(
    private readonly process: Confined,
    scrub: Secret['scrub'],
    options: ClientOptions,
  ) {
    super(new ProcessTransport(process, scrub), options);
  }

  /** Nothing reads its HOME back, so the bound on what a call may write also bounds a process's whole life. */
  override alive(): boolean {
    return super.alive() && this.process.written() < LIMITS.process_written_bytes;
  }

  override async request(request: ServerRequest, channel: ClientChannel): Promise<ServerAnswer> {
    const answer = await super.request(request, channel);
    const advice = adviceOnFailure(failureText(answer) ?? '');
    return advice ? withNote(answer, advice, advice.replace(/.*: /, '')) : answer;
  }

  log(): string {
    return this.link.log();
  }

  memoryBytes(): number {
    return this.process.memoryBytes();
  }

  filesOpenForWriting(): string[] {
    return this.process.filesOpenForWriting();
  }

  async stop(): Promise<void> {
    await Promise.race([this.process.stop(), this.process.ended]);
  }

  resume(): void {
    this.process.resume();
  }

  async end(): Promise<void> {
    await killAndWait(this.process);
  }
}
