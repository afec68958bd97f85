// Every operator action goes through one dialog, which says what will happen, takes a reason, and shows a refusal.
import { type ComponentChildren, createContext, type JSX } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { LIMITS } from '../../schemas/limits.js';
import type { Role } from '../../schemas/ui-access.js';
import { type Failure, failureOf } from '../api.js';
import { useLive } from '../live.js';
import { ProblemNote } from './states.js';

const NOTICE_MS = 8000;

interface Action {
  /** The words on its buttons. */
  verb: string;
  question: string;
  consequence: string;
  tone?: 'primary' | 'danger';
  /** Gives a sentence on what has happened. */
  run: (why: string | null) => Promise<string>;
}

const Propose = createContext((_action: Action) => {});

function Dialog({ action, onEnd }: { action: Action; onEnd: (outcome?: string) => void }): JSX.Element {
  const { caller } = useLive();
  const dialog = useRef<HTMLDialogElement>(null);
  const outcome = useRef<string>(undefined);
  const [state, setState] = useState<{ running?: true; failure?: Failure }>({});
  useEffect(() => dialog.current?.showModal(), []);
  const submit = async (form: HTMLFormElement): Promise<void> => {
    const why = (new FormData(form).get('why') as string).trim() || null;
    setState({ running: true });
    try {
      outcome.current = await action.run(why);
      // The reader may have closed the dialog while the action ran.
      if (dialog.current) dialog.current.close();
      else onEnd(outcome.current);
    } catch (error) {
      if (dialog.current) setState({ failure: failureOf(error) });
      else onEnd(`${action.verb} has failed: ${failureOf(error).message}`);
    }
  };
  return (
    <dialog ref={dialog} aria-labelledby="question" onClose={() => onEnd(outcome.current)}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          if (!state.running) void submit(event.currentTarget);
        }}
      >
        <h2 id="question">{action.question}</h2>
        <p>{action.consequence}</p>
        <label>
          Reason (optional)
          <input name="why" maxLength={LIMITS.ui_reason_chars} autocomplete="off" />
        </label>
        <p class="muted small">This is recorded under {caller.replace(/^cli:/, '')}, here and in git.</p>
        {state.failure && <ProblemNote problem={state.failure} role="alert" />}
        <div class="row end">
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          <button class={action.tone ?? 'primary'} aria-disabled={state.running}>
            {state.running ? 'Working…' : action.verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function Actions({ children }: { children: ComponentChildren }): JSX.Element {
  const { refresh } = useLive();
  const [action, setAction] = useState<Action>();
  const [notice, setNotice] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  const end = (outcome?: string): void => {
    setAction((open) => (open === action ? undefined : open));
    setNotice(outcome);
    refresh();
  };
  return (
    <Propose.Provider value={setAction}>
      {children}
      {/* A dialog tells of its closing a moment later, so each press gets a dialog of its own. */}
      {action && <Dialog key={action} action={action} onEnd={end} />}
      <div role="status">{notice && <p class="notice">{notice}</p>}</div>
    </Propose.Provider>
  );
}

/** The dialog keeps the action as it was at the click, whatever the page shows meanwhile. Without the role there is no button. */
export function ActionButton({
  role = 'operate',
  label,
  ...action
}: Action & { role?: Role; label?: string }): JSX.Element | null {
  const [{ roles, connected }, propose] = [useLive(), useContext(Propose)];
  if (!roles.includes(role)) return null;
  return (
    <button
      class={action.tone === 'danger' ? 'caution' : action.tone}
      aria-label={label}
      disabled={!connected}
      onClick={() => propose({ ...action })}
    >
      {action.verb}
    </button>
  );
}
