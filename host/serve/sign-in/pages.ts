// The few pages that a browser meets during a sign-in. They run no script, and load nothing.
import type { RouteAnswer } from '../http.js';

const STYLE =
  'body{font:1rem/1.5 system-ui,sans-serif;max-width:34rem;margin:4rem auto;padding:0 1rem;color-scheme:light dark}' +
  'label,input{display:block;width:100%;box-sizing:border-box;margin:.25rem 0 1rem}input,button{font:inherit;padding:.5rem}';

const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
};

const escaped = (text: string): string => text.replace(/[&<>"']/g, (found) => `&#${found.charCodeAt(0)};`);

function html(status: number, title: string, text: string, more = ''): RouteAnswer {
  const head = `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>${escaped(title)}</title><style>${STYLE}</style>`;
  return { status, headers: HEADERS, body: `${head}<h1>${escaped(title)}</h1><p>${escaped(text)}</p>${more}</html>` };
}

export const page = (status: number, title: string, text: string): RouteAnswer => html(status, title, text);

/** Asks for secrets, by their names. */
export function form(title: string, text: string, action: string, names: string[]): RouteAnswer {
  const fields = names
    .map(escaped)
    .map((name) => `<label>${name}<input type="password" name="${name}" required autocomplete="off"></label>`);
  return html(
    200,
    title,
    text,
    `<form method="post" action="${escaped(action)}">${fields.join('')}<button>Continue</button></form>`,
  );
}

export const redirect = (location: string): RouteAnswer => ({
  status: 303,
  body: '',
  headers: { ...HEADERS, location },
});
