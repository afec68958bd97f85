// Bundles the web page into `dist/ui`, from where the daemon serves it.
import { cpSync } from 'node:fs';
import { build } from 'esbuild';

await build({
  entryPoints: [
    { in: 'ui/main.tsx', out: 'app' },
    { in: 'ui/styles/all.css', out: 'app' },
  ],
  outdir: 'dist/ui',
  bundle: true,
  minify: true,
  format: 'esm',
});
for (const file of ['index.html', 'icon.svg']) cpSync(`ui/${file}`, `dist/ui/${file}`);
cpSync('node_modules/preact/LICENSE', 'dist/ui/LICENSE-preact');
