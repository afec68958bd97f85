import { createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { inHome, type Home } from './home.js';

/** The key that signs this station's status commits. The home's owner makes it on first use. */
export function stationKey(home: Home): KeyObject {
  return inHome(home, () => {
    if (!existsSync(home.key)) {
      const pem = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
      writeFileSync(`${home.key}.new`, pem, { mode: 0o600, flush: true });
      renameSync(`${home.key}.new`, home.key);
    }
    return createPrivateKey(readFileSync(home.key));
  });
}
