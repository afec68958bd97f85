// Keeps the page up to date. It asks each second which parts of the station have changed, and each query that shows such a part runs again.
import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { Role } from '../schemas/ui-access.js';
import { type Failure, failureOf, type Name, request, type RequestOf, type ResultOf } from './api.js';

const PULSE_MS = 1000;
const SILENCE_MS = 10_000;

/** These take turns, in all tabs. A git host that hangs would otherwise hold each of the few connections that a browser opens. */
const WAIT_FOR_GIT: Name[] = ['commits', 'fleet'];

export type Pulse = ResultOf<'pulse'>;

export interface Live extends Pulse {
  connected: boolean;
  /** Asks now, as after an action. */
  refresh: () => void;
}

export const LiveContext = createContext(undefined as unknown as Live);
export const useLive = (): Live => useContext(LiveContext);
export const useRole = (role: Role): boolean => useLive().roles.includes(role);

/** A hidden tab asks less often, since browsers slow its timers. */
export function usePulse(): { pulse?: Pulse; failure?: Failure; refresh: () => void } {
  const [state, setState] = useState<{ pulse?: Pulse; failure?: Failure }>({});
  const [asked, setAsked] = useState(0);
  useEffect(() => {
    let [timer, active] = [0, true];
    const beat = async (): Promise<void> => {
      const news = await request('pulse', {}, AbortSignal.timeout(SILENCE_MS)).then(
        (pulse) => ({ pulse, failure: undefined }),
        (error: unknown) => ({ failure: failureOf(error) }),
      );
      if (!active) return;
      setState((old) => (JSON.stringify({ ...old, ...news }) === JSON.stringify(old) ? old : { ...old, ...news }));
      if (news.failure?.code !== 'session_missing') timer = window.setTimeout(() => void beat(), PULSE_MS);
    };
    void beat();
    return () => {
      active = false;
      clearTimeout(timer);
    };
  }, [asked]);
  return { ...state, refresh: () => setAsked((count) => count + 1) };
}

/** A number that rises every `period_ms`. */
export function useTick(period_ms: number): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((count) => count + 1), period_ms);
    return () => clearInterval(timer);
  }, [period_ms]);
  return ticks;
}

export interface Query<Data> {
  data?: Data;
  failure?: Failure;
  /** Whether `data` answers an earlier request, while that for the present one is on its way. */
  is_stale: boolean;
  retry: () => void;
}

/** Runs again when `version` or the visitor's roles change, but not within `gap_ms` of its last answer. An outage leaves the last answer in place. */
export function useQuery<N extends Name>(
  name: N,
  fields: RequestOf<N>,
  version: unknown,
  gap_ms = 0,
): Query<ResultOf<N>> {
  const key = JSON.stringify(fields);
  const { connected, roles } = useLive();
  const [state, setState] = useState<{ key?: string; data?: ResultOf<N>; failure?: Failure }>({});
  const load = useRef(() => {});
  useEffect(() => {
    if (connected) load.current();
  }, [version, connected, roles.join()]);
  useEffect(() => {
    let [running, wanted] = [false, false];
    const left = new AbortController();
    const { signal } = left;
    const ask = (): Promise<ResultOf<N>> => request(name, fields);
    const run = async (): Promise<void> => {
      for (running = true; wanted && !signal.aborted; await new Promise((resume) => setTimeout(resume, gap_ms))) {
        wanted = false;
        try {
          const data = await (WAIT_FOR_GIT.includes(name) ? navigator.locks.request('git', { signal }, ask) : ask());
          if (!signal.aborted) setState({ key, data });
        } catch (error) {
          const failure = failureOf(error);
          const isOutage = ['unreachable', 'owner_leaving'].includes(failure.code);
          if (!signal.aborted)
            setState((old) => (isOutage && old.key === key && !old.failure ? old : { key, failure }));
        }
      }
      running = false;
    };
    load.current = () => {
      wanted = true;
      if (!running) void run();
    };
    load.current();
    return () => left.abort();
  }, [key]);
  return { data: state.data, failure: state.failure, is_stale: state.key !== key, retry: () => load.current() };
}
