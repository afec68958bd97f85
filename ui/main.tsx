import { type JSX, render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Failure } from './api.js';
import { LiveContext, usePulse } from './live.js';
import { Loading } from './parts/states.js';
import { Shell } from './shell.js';
import { continueSignIn, SignIn } from './sign-in.js';
import { applyTheme } from './theme.js';
import { makeControlCharactersVisible } from './visible-text.js';

/** `refusal` says why the sign-in that led here has failed, if one has. */
function Station({ refusal }: { refusal: Failure | undefined }): JSX.Element {
  const { pulse, failure, refresh } = usePulse();
  if (failure?.code === 'session_missing') return <SignIn failure={pulse ? failure : refusal} />;
  if (!pulse) return failure ? <SignIn failure={failure} /> : <Loading />;
  return (
    <LiveContext.Provider value={{ ...pulse, connected: !failure, refresh }}>
      <Shell />
    </LiveContext.Provider>
  );
}

/** A link may be pasted into a tab that shows the page already, and another tab may sign in or out. */
function App(): JSX.Element {
  const [start, setStart] = useState<{ number: number; refusal: Failure | undefined }>();
  useEffect(() => {
    const begin = (): void =>
      void continueSignIn().then((refusal) => setStart((last) => ({ number: (last?.number ?? 0) + 1, refusal })));
    addEventListener('hashchange', () => location.hash.startsWith('#/link/') && begin());
    addEventListener('storage', ({ key }) => key?.startsWith('session') && begin());
    begin();
  }, []);
  return start ? <Station key={start.number} refusal={start.refusal} /> : <Loading />;
}

makeControlCharactersVisible();
applyTheme();
render(<App />, document.getElementById('app') as HTMLElement);
