import { StationError } from '../../../../schemas/errors.js';
import { clip } from '../../../../schemas/text.js';

export interface PackageSpec {
  registry: 'npm' | 'pypi';
  name: string;
  /** A Python package's optional parts, with their brackets. */
  extras: string;
  /** Exact in a manifest. On the command line it may be `latest`, or another of npm's tags. */
  version: string;
}

const SPECS = {
  npm: /^npm:(?<name>(?:@[\w.-]+\/)?\w[\w.-]*)(?:@(?<version>[\w^~][\w.+-]*))?$/,
  pypi: /^pypi:(?<name>[a-z\d][\w.-]*)(?<extras>\[[\w.,-]+\])?(?:(?:@|==)(?<version>latest|\d[a-z\d.+]*))?$/i,
};

export const isPackage = (text: string): boolean => /^(npm|pypi):/.test(text);

/** Python's index reads all of these spellings of a name as one. */
export const pythonName = (name: string): string => name.toLowerCase().replace(/[-_.]+/g, '-');

export function parseSpec(text: string): PackageSpec {
  const registry = text.startsWith('pypi:') ? 'pypi' : 'npm';
  const { name, extras = '', version = 'latest' } = SPECS[registry].exec(text)?.groups ?? {};
  if (name) return { registry, name: registry === 'pypi' ? pythonName(name) : name, extras, version };
  throw new StationError('usage', `${clip(text, 200)} names no package`, {
    hint: `write ${registry}:NAME@VERSION, with an exact version or a tag such as latest`,
  });
}

export const specText = ({ registry, name, extras, version }: PackageSpec): string =>
  `${registry}:${name}${extras}@${version}`;
