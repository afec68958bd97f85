import { type Problem, problem } from '../../schemas/errors.js';
import type { Store } from '../../station/store/store.js';
import type { Subject } from '../plan/subject.js';
import type { FailedCheck } from '../verify/report.js';

/** Why a plugin or an environment is not ready. */
export interface Condition {
  /** Conditions with the same key are reported only once. */
  key: string;
  state: 'waiting' | 'rejected' | 'degraded' | 'revoked';
  problem: Problem;
  checks: FailedCheck[];
}

export class Conditions {
  constructor(private readonly store: Store) {}

  all(): Map<Subject, Condition> {
    return this.store.map('SELECT json_array(subject, json(condition)) FROM conditions');
  }

  /** Gives whether its key differs from the one before. A wait whose key does not still takes the latest message. */
  set(subject: Subject, condition: Condition): boolean {
    const json = JSON.stringify(condition);
    const sql = `INSERT INTO conditions VALUES (?, ?)
      ON CONFLICT DO UPDATE SET condition = excluded.condition WHERE condition ->> 'key' != excluded.condition ->> 'key'`;
    if (this.store.run(sql, subject, json) > 0) return true;
    if (condition.state === 'waiting')
      this.store.run('UPDATE conditions SET condition = ? WHERE subject = ? AND condition != ?', json, subject, json);
    return false;
  }

  /** By plugin: why the generation that serves is failing its health probe. */
  healthFailures(): Map<string, Problem> {
    return this.store.map(
      'SELECT json_array(plugin, json(problem)) FROM health_failures JOIN serving USING (plugin, generation)',
    );
  }

  /** Gives whether that is news. R12: a message may differ at each probe, so only a new hint counts as a new cause. */
  recordHealthFailure(plugin: string, generation: number, problem: Problem): boolean {
    const sql = `INSERT INTO health_failures VALUES (?, ?, ?)
      ON CONFLICT DO UPDATE SET generation = excluded.generation, problem = excluded.problem
      WHERE generation != excluded.generation OR problem ->> 'hint' != excluded.problem ->> 'hint'`;
    return this.store.run(sql, plugin, generation, JSON.stringify(problem)) > 0;
  }

  /** Gives whether the generation was unhealthy until now. */
  recovered(plugin: string, generation: number): boolean {
    return this.store.run('DELETE FROM health_failures WHERE plugin = ? AND generation = ?', plugin, generation) > 0;
  }

  /** Call it when no proposal runs any more. */
  stopRunning(): void {
    const stopped = JSON.stringify(problem('pass_stopped', 'its proposal was stopped before it had an outcome'));
    const sql = `UPDATE conditions SET condition = json_set(condition, '$.key', 'stopped', '$.problem', json(?))`;
    this.store.run(`${sql} WHERE condition ->> 'key' = 'running'`, stopped);
  }

  clear(subject: Subject): void {
    this.store.run('DELETE FROM conditions WHERE subject = ?', subject);
  }
}

export function disabledProblem(plugin: string): Problem {
  return problem('plugin_revoked', `the grant of ${plugin} is disabled or gone`, {
    hint: 'to let it run, commit a grant without `disabled`',
  });
}
