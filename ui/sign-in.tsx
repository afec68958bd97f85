// The two ways in: a link from `station ui`, and the identity provider.
import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type Failure, failureOf, request, session } from './api.js';
import { ProblemNote } from './parts/states.js';
import { currentRoute } from './route.js';

const BEGUN = 'sign-in';

/** Takes the secret of a link, or the provider's answer, out of the address, and trades it for a session. Gives the failure, if any. */
export async function continueSignIn(): Promise<Failure | undefined> {
  const [{ section, id = '' }, answer] = [currentRoute(), location.search];
  const { secret = '', hash = '' } = JSON.parse(sessionStorage.getItem(BEGUN) ?? '{}') as Record<string, string>;
  if (section !== 'link' && !new URLSearchParams(answer).has('state')) return undefined;
  sessionStorage.removeItem(BEGUN);
  history.replaceState(null, '', location.pathname + hash);
  try {
    session.set(
      await (section === 'link' ? request('open_link', { secret: id }) : request('finish_sign_in', { secret, answer })),
    );
    return undefined;
  } catch (error) {
    return failureOf(error);
  }
}

async function goToProvider(): Promise<void> {
  const { url, secret } = await request('begin_sign_in', {});
  sessionStorage.setItem(BEGUN, JSON.stringify({ secret, hash: location.hash }));
  location.assign(url);
}

export function SignIn({ failure }: { failure: Failure | undefined }): JSX.Element {
  const [hasProvider, setHasProvider] = useState(false);
  const [refusal, setRefusal] = useState<Failure>();
  useEffect(() => {
    document.title = 'Sign in · Stationmaster';
    request('has_provider', {}).then(setHasProvider, () => {});
  }, [failure?.code]);
  const shown = refusal ?? failure;
  return (
    <main class="sign-in">
      <img src="icon.svg" alt="" width="44" height="44" />
      <h1>Sign in to this station</h1>
      {shown && <ProblemNote problem={shown} role="alert" />}
      {hasProvider && (
        <button
          class="primary"
          onClick={() => void goToProvider().catch((error: unknown) => setRefusal(failureOf(error)))}
        >
          Sign in with your identity provider
        </button>
      )}
      <p class="muted">
        {hasProvider ? 'Or run' : 'Run'} <code>station ui</code> on the station's machine, and open the link that it
        prints.
      </p>
    </main>
  );
}
