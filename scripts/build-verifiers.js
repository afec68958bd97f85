// Builds each standard verifier into the one file that a config repo holds and pins.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

await build({
  // The bundles name their sources by paths from here, so the bytes do not depend on where the build runs.
  absWorkingDir: root,
  entryPoints: ['build', 'performance', 'provenance', 'regression', 'runtime'].map((id) => `verifiers/${id}.ts`),
  outdir: 'examples/station-config/verifiers',
  bundle: true,
  format: 'esm',
  platform: 'neutral',
  target: 'es2022',
  banner: { js: '// A standard verifier of Stationmaster. After any edit, run `station pin`.' },
});
