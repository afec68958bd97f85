import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { narrowService } from '../../dist/schemas/allowances.js';
import { allowedByPatterns, coveredByPatterns } from '../../dist/schemas/http-paths.js';

const serviceOf = (paths) => ({ http: { methods: ['GET'], paths } });
const narrowed = (from, to) => narrowService(serviceOf(from), [serviceOf(to)]).http.paths;

test('a segment that no wildcard matches is neither gained nor kept by narrowing', () => {
  assert.deepEqual(narrowed(['/projects/**'], ['/projects/group%2Fsite/**']), []);
  assert.deepEqual(narrowed(['/projects/group%2Fsite/**'], ['/projects/**']), []);
  assert.deepEqual(narrowed(['/projects/**'], ['/projects/site/**']), ['/projects/site/**']);
  assert.deepEqual(narrowed(['/projects/site/**'], ['/projects/**']), ['/projects/site/**']);
});

test('a path stays while its pattern gets or loses a final /**', () => {
  assert.deepEqual(narrowed(['/docs'], ['/docs/**']), ['/docs']);
  assert.deepEqual(narrowed(['/docs/**'], ['/docs']), ['/docs']);
});

test('narrowing leaves only paths that both sides allow, and all of a side that lies within the other', () => {
  const literals = ['a', '%61', 'xxx', '', '..', 'a%2Fb', '%2A'];
  const segments = (more) => fc.array(fc.constantFrom(...literals, ...more), { minLength: 1, maxLength: 2 });
  const pattern = fc
    .tuple(segments(['*', '*', '**']), fc.constantFrom('', '/**'))
    .map(([parts, ending]) => `/${parts.join('/')}${ending}`);
  const longer = (paths) => paths.flatMap((path) => [...literals, '**', 'other'].map((part) => `${path}/${part}`));
  const paths = [longer(['']), longer(longer([''])), longer(longer(longer([''])))].flat();
  const allowedBy = (patterns) => paths.filter(allowedByPatterns(patterns));
  const property = fc.property(pattern, pattern, (from, to) => {
    const [before, written, left] = [[from], [to], narrowed([from], [to])].map(allowedBy);
    const both = before.filter((path) => written.includes(path));
    const isWithin = both.length === Math.min(before.length, written.length);
    assert.deepEqual(left, isWithin ? both : []);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a command loses its own paths when its Service becomes another type', () => {
  const own = { methods: ['GET'], paths: ['/docs'] };
  const current = { http: { ...own, commands: { 'p.read': own } } };
  const leftBy = (written) => narrowService(current, [written]).http.commands['p.read'];
  assert.deepEqual(leftBy({ proxy: { hosts: ['a.invalid:443'] } }), { methods: [], paths: [] });
  assert.deepEqual(leftBy({ http: own }), own);
});

test('a list allows just what one of its patterns does, however they overlap', () => {
  const path = fc.array(fc.constantFrom('a', 'b', '', '..'), { minLength: 1, maxLength: 3 });
  const pattern = fc.array(fc.constantFrom('a', 'b', '', '..', '*', '**'), { minLength: 1, maxLength: 3 });
  const [paths, patterns] = [path, pattern].map((parts) => parts.map((some) => `/${some.join('/')}`));
  const property = fc.property(fc.array(patterns), paths, patterns, (list, sent, other) => {
    assert.equal(
      allowedByPatterns(list)(sent),
      list.some((one) => allowedByPatterns([one])(sent)),
    );
    assert.equal(
      coveredByPatterns(list)(other),
      list.some((one) => coveredByPatterns([one])(other)),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
