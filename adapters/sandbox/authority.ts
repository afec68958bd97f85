// A certificate authority for one process. It signs one certificate, and its key is then dropped.
import { KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const YEAR_MS = 365 * 86_400_000;

const crypto = webcrypto as Crypto;
const newKeys = (): Promise<CryptoKeyPair> => crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);

/** All three are PEM. Python's strict checks need the key identifiers and usages. */
export async function certificateFor(hosts: string[]): Promise<{ authority: string; cert: string; key: string }> {
  const [issuerKeys, keys] = await Promise.all([newKeys(), newKeys()]);
  const issuer = 'CN=Stationmaster sandbox authority';
  const common = {
    issuer,
    signingKey: issuerKeys.privateKey,
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - YEAR_MS),
    notAfter: new Date(Date.now() + YEAR_MS),
  };
  const issue = async (subject: string, publicKey: CryptoKey, extensions: x509.Extension[]): Promise<string> => {
    const identifiers = await Promise.all([
      x509.SubjectKeyIdentifierExtension.create(publicKey, false, crypto),
      x509.AuthorityKeyIdentifierExtension.create(issuerKeys.publicKey, false, crypto),
    ]);
    const fields = { ...common, subject, publicKey, extensions: [...extensions, ...identifiers] };
    return (await x509.X509CertificateGenerator.create(fields, crypto)).toString();
  };
  return {
    authority: await issue(issuer, issuerKeys.publicKey, [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ]),
    cert: await issue('CN=Stationmaster', keys.publicKey, [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }) as const),
      ),
    ]),
    key: String(KeyObject.from(keys.privateKey as webcrypto.CryptoKey).export({ type: 'pkcs8', format: 'pem' })),
  };
}
