// Audits of single calls. They need the station's database, because calls are never recorded in git.
import { once } from 'node:events';
import type { Writable } from 'node:stream';
import type { Clone } from '../../../adapters/git/clone.js';
import type { Grant, Manifest } from '../../../schemas/documents.js';
import { type Problem, problemOf, StationError } from '../../../schemas/errors.js';
import { plainJson } from '../../../schemas/text.js';
import type { Receipt } from '../../../schemas/verifier.js';
import { type CallEntry, type CallFilter, CallLog } from '../../../station/invoke/call-log.js';
import { type InvocationRecord, Records } from '../../../station/invoke/records.js';
import { type Home, readHome } from '../../home/home.js';
import { statusRefs, reportsOnBranch } from '../status-branch/read.js';
import { type Admission, AdmissionFinder } from './audit.js';
import { withClones } from './clones.js';
import { Origins, type Permission } from './origins.js';

export interface Trace {
  station: string;
  invocation: CallEntry<InvocationRecord>;
  manifest: Manifest | null;
  receipt: Receipt | null;
  grant: Grant | null;
  permissions: Permission[];
  admitted: Admission | null;
  /** Errors from git that left `permissions` or `admitted` unfilled. */
  problems: Problem[];
}

/** The database says what ran and with which grant. Git, in `dir` or at the followed URL, says who gave it. */
export async function traceInvocation(home: Home, id: string, dir: string | undefined): Promise<Trace> {
  const { following, ...recorded } = readHome(home, (store, following) => {
    const invocation = new CallLog(store).get(new Records(store).idOf(id));
    if (!invocation) throw new StationError('invocation_unknown', `there is no invocation ${id}`);
    const { plugin, generation, policy_revision } = invocation;
    const ofGeneration = 'FROM generations WHERE plugin = ? AND generation = ?';
    const ofPolicy = 'FROM policies WHERE plugin = ? AND revision = ?';
    const [manifest = null] = store.parsed<Manifest>(`SELECT manifest ${ofGeneration}`, plugin, generation);
    const [receipt = null] = store.parsed<Receipt>(`SELECT receipt ${ofGeneration}`, plugin, generation);
    const [grant = null] = store.parsed<Grant>(`SELECT grant ${ofPolicy}`, plugin, policy_revision);
    return { following, invocation, manifest, receipt, grant };
  });
  const { invocation, grant } = recorded;
  const trace: Trace = { station: following.name, ...recorded, permissions: [], admitted: null, problems: [] };

  async function addOrigins(clone: Clone): Promise<void> {
    if (grant)
      trace.permissions = await new Origins(clone).of(invocation.plugin, grant, invocation.commit, following.path);
  }
  async function addReports(clone: Clone): Promise<void> {
    const finder = new AdmissionFinder({ ...invocation, id: invocation.plugin });
    for (const [, ref] of await statusRefs(clone, following.name))
      for await (const report of reportsOnBranch(clone, ref)) await finder.consider(clone, report);
    trace.admitted = finder.admitted;
  }
  await withClones(dir ?? following, (config, status) => addOrigins(config).then(() => addReports(status))).catch(
    (error: unknown) => trace.problems.push(problemOf(error)),
  );
  return trace;
}

/** Oldest first, a few at a time, so that a slow reader holds neither memory nor the database. */
export async function exportRecords(home: Home, filter: CallFilter, out: Writable): Promise<void> {
  for (let after = 0; ;) {
    const lines = readHome(home, (store, { name }) => {
      const log = new CallLog(store);
      return log.following(filter, after, 32).map(({ position, id }) => {
        after = position;
        return `${plainJson({ station: name, ...log.get(id) })}\n`;
      });
    });
    if (lines.length === 0) return;
    // The export ends if the reader, such as `head`, closes the pipe.
    if (!out.write(lines.join('')) && !(await once(out, 'drain').catch(() => false))) return;
  }
}
