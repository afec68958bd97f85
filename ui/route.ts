// Each view's address is in the fragment, so the page works below any path of a proxy.
import { useEffect, useState } from 'preact/hooks';

export interface Route {
  section: string;
  /** The plugin or call that the address names, if any. */
  id: string | undefined;
  tab: string | undefined;
  query: Record<string, string | undefined>;
}

export function currentRoute(): Route {
  const [path = '', search] = location.hash.replace(/^#\/?/, '').split('?');
  const [section = '', id, tab] = path.split('/');
  return { section, id: id || undefined, tab, query: Object.fromEntries(new URLSearchParams(search)) };
}

export function href(path: string, query: Route['query'] = {}): string {
  const given = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return `#/${path}${given.length > 0 ? `?${new URLSearchParams(given).toString()}` : ''}`;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    addEventListener('hashchange', update);
    update();
    return () => removeEventListener('hashchange', update);
  }, []);
  return route;
}
