import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pin } from '../../dist/host/repo/authoring/pin.js';
import { validate } from '../../dist/host/repo/authoring/validate.js';
import { sha256 } from '../../dist/schemas/digest.js';
import { DIGEST, manifest, places, read, repo, verifier } from './repo.js';

const SOURCE = sha256(`${sha256('a')}  a.ts\n`);
const OLD = '0'.repeat(64);
const A = 'artifact: artifacts/code.js';
const JSON_A = '"artifact": "artifacts/code.js"';

const EDITS = {
  'a stale digest': [`# why\n${A}\nsha256:   ${OLD}   # pinned\n`, `# why\n${A}\nsha256:   ${DIGEST}   # pinned\n`],
  'a prefix and quotes': [`${A}\nsha256: 'sha256:${OLD}'`, `${A}\nsha256: 'sha256:${DIGEST}'`],
  'a right digest in another spelling': Array(2).fill(`${A}\nsha256: ${DIGEST.toUpperCase()}\n`),
  'a placeholder': [`${A}\nsha256: <digest>\n`, `${A}\nsha256: ${DIGEST}\n`],
  'a folded digest': [`${A}\nsha256: >-\n  ${OLD}\nid: a\n`, `${A}\nsha256: ${DIGEST}\nid: a\n`],
  'no value': [`${A}\nsha256:\nid: a\n`, `${A}\nsha256: ${DIGEST}\nid: a\n`],
  'only a comment': [`${A}\nsha256: # later\n`, `${A}\nsha256: ${DIGEST} # later\n`],
  'no key, with BOM and CRLF': [`\uFEFF${A} # é\r\nid: a\r\n`, `\uFEFF${A} # é\r\nsha256: ${DIGEST}\r\nid: a\r\n`],
  'no key, in a list': [`- ${A}`, `- ${A}\n  sha256: ${DIGEST}`],
  'JSON on one line': [`{${JSON_A},"sha256":null}`, `{${JSON_A},"sha256":"${DIGEST}"}`],
  'JSON with no key': [`{\n\t${JSON_A}\n}\n`, `{\n\t${JSON_A},\n\t"sha256": "${DIGEST}"\n}\n`],
  'sources in two documents': [
    `${A}\nsource: { path: src }\n---\nsource:\n    path: src/\n${A}\n`,
    `${A}\nsha256: ${DIGEST}\nsource: { path: src, sha256: ${SOURCE} }\n---\nsource:\n    path: src/\n    sha256: ${SOURCE}\n${A}\nsha256: ${DIGEST}\n`,
  ],
};
for (const [name, [before, after]] of Object.entries(EDITS))
  test(`pin changes only the digest: ${name}`, async () => {
    const dir = repo({ 'plugins/notes.yaml': before, 'src/a.ts': 'a' });
    assert.deepEqual((await pin(dir)).problems, []);
    assert.equal(read(dir, 'plugins/notes.yaml'), after);
    assert.deepEqual(
      (await pin(dir)).pins.filter(({ changed }) => changed),
      [],
    );
  });

test('pin makes stale plugins, sources and verifiers valid', async () => {
  const dir = repo({
    'plugins/notes.yaml': manifest({ sha256: OLD, source: `{ path: src, sha256: ${OLD} }` }),
    'verifiers/judge.yaml': verifier({ sha256: OLD }),
    'src/a.ts': 'a',
  });
  assert.deepEqual(
    (await validate(dir)).problems.map(({ code }) => code),
    Array(3).fill('digest_mismatch'),
  );
  await pin(dir);
  assert.deepEqual((await validate(dir)).problems, []);
});

test('pin leaves what it cannot measure, and does the rest', async () => {
  const refused = {
    'plugins/a.yaml': manifest({ artifact: '../outside.js' }),
    'plugins/b.yaml': manifest({ artifact: 'pointer' }),
    'plugins/c.yaml': manifest({ source: '{ path: nowhere }' }),
    'plugins/d.yaml': `${A}\nsha256: [`,
  };
  const dir = repo({
    ...refused,
    'plugins/notes.yaml': manifest({ sha256: OLD }),
    pointer: 'version https://git-lfs.github.com/spec/v1\n',
  });
  assert.deepEqual(places((await pin(dir)).problems), [
    'path_outside plugins/a.yaml:6:11',
    'digest_mismatch plugins/b.yaml:6:11',
    'source_missing plugins/c.yaml:9:17',
    'syntax_invalid plugins/d.yaml:2:10',
  ]);
  for (const [path, text] of Object.entries(refused)) assert.equal(read(dir, path), text);
  assert.equal(read(dir, 'plugins/notes.yaml'), manifest());
});
