// Builds each standard verifier into the one file that a config repo holds and pins.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

await build({
  // The bundles name their sources by paths from here, so the bytes do not depend on where the build runs.
  absWorkingDir: root,
  entryPoints: [
    ...['build', 'performance', 'provenance', 'regression', 'replay', 'runtime'].map((id) => ({
      in: `verifiers/${id}.ts`,
      out: `station-config/verifiers/${id}`,
    })),
    { in: 'verifiers/loop-contract.ts', out: 'plugins/default-loop/verifiers/loop-contract' },
  ],
  outdir: 'examples',
  bundle: true,
  format: 'esm',
  platform: 'neutral',
  target: 'es2022',
  banner: { js: '// A standard verifier of Stationmaster. After any edit, run `station pin`.' },
});
