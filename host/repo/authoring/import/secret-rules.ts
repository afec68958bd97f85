// Which values in a client's config are secrets. A config does not say, so whatever could be one counts as one.
const SECRET_NAME =
  /key(?!board|word)|token(?!s|izer)|secret|pass|pwd|credential|auth(?!or(?!iz))|cookie|session|dsn|(^|[_-])(pat|pin|pw)$|private|signature|header|bearer/i;
/** The ending of a name such as AUTH_MODE or SESSION_TIMEOUT. */
const SETTING_NAME = /[_-](mode|type|method|enabled|timeout|ttl|limit|size|count|ms|seconds)$/i;
const SECRET_WORD = /secret|token|passw|bearer |^(sk|pk|rk|ghp|gho|xox.|glpat)[-_]/i;

/** Letters and digits that read as no word, name or small number. */
function isRandom(run: string): boolean {
  const mixed = run.length >= 6 && /\d/.test(run) && /[a-z]/i.test(run);
  return mixed || run.length >= 20 || /^\d{7,}$/.test(run) || (run.match(/[a-z][A-Z]/g)?.length ?? 0) >= 3;
}

export const namesSecret = (name: string): boolean => SECRET_NAME.test(name) && !SETTING_NAME.test(name);

export const hasRandomPart = (text: string): boolean => text.split(/[^a-z\d]+/i).some(isRandom);

export const addressIn = (value: string): URL | null =>
  /^[a-z][a-z\d+.-]*:\/\//i.test(value) ? URL.parse(value) : null;

/** `name` is the variable or option that the value is given to, if any. */
export function isSecret(name: string, value: string): boolean {
  if (/^(|true|false|[01])$/i.test(value)) return false;
  const url = addressIn(value);
  if (url) {
    const user = url.protocol.startsWith('http') ? url.username !== '' : hasRandomPart(url.username);
    // Database addresses also list their settings after semicolons.
    const settings = [...value.matchAll(/;([^=;]+)=([^;]*)/g)].map(([, key = '', one = '']) => [key, one] as const);
    const inQuery = [...url.searchParams, ...settings].some(([key, one]) => isSecret(key, one));
    return url.password !== '' || user || inQuery || hasRandomPart(url.pathname + url.hash);
  }
  // Punctuation that no name, list or path has.
  return namesSecret(name) || SECRET_WORD.test(value) || hasRandomPart(value) || /[!#$%^&=;]|:[^/]*@/.test(value);
}

/** Whether the name says that its value is a file or folder, whatever else it says. */
export const namesPath = (name: string): boolean => /(path|file|dir|directory|folder|root|credentials)$/i.test(name);

/** A token can start with a dash too. `previous` is the option before the word, if that is one. */
export function isFlag(word: string, previous: string): boolean {
  if (/^--([a-z][a-z\d_-]*|[A-Za-z_-]+)$|^-[A-Za-z]$/.test(word)) return true;
  return /^--?[a-z][\w-]*$/i.test(word) && !hasRandomPart(word) && !namesSecret(previous);
}
