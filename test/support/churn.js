// Replaces one plugin again and again, under an owner that clients reach through its socket.
import { openStation } from 'stationmaster';
import { atEnd, story } from './story.js';

/** `replace(n)` lands version n and gives its digest. Each version's code has `padding` more characters. */
export async function churn(t, padding = 0) {
  const { repo, station, first } = await story(t, (root) => root.plugin('a', '0'));
  await station.stop();
  const open = () => {
    const handle = openStation({ home: station.home.directory });
    atEnd(t, () => handle.close());
    return handle;
  };
  const owner = open();
  await owner.reconcile();
  const replace = async (version) => {
    repo
      .manifest('a', String(version), { prelude: `// ${String(version).repeat(padding).slice(0, padding)}` })
      .git('commit', '--quiet', '--all', '-m', 'replace');
    const [serving] = (await owner.reconcile()).plugins;
    if (serving.version !== String(version)) throw new Error(`version ${version} did not land: ${serving.reason}`);
    return serving.sha256;
  };
  return { open, replace, first: first.of('a').sha256 };
}
