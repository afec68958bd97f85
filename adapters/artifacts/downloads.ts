import type { Downloads } from '../../reconciler/ports.js';
import { isCovered, normalAddress } from '../../schemas/address.js';
import { StationError } from '../../schemas/errors.js';
import { LIMITS } from '../../schemas/limits.js';
import { bodyOf, get } from './get.js';
import { pull } from './registry.js';

export const downloads: Downloads = {
  async fetch(address, sources, pin) {
    const url = new URL(address);
    if (url.protocol === 'oci:') return pull(url, pin);
    const allow = (next: URL): void => {
      if (next.protocol === 'https:' && isCovered(normalAddress(next.href), sources)) return;
      throw new StationError(
        'artifact_source_denied',
        `${url.origin}${url.pathname} redirects to ${next.origin}${next.pathname}, which is not under artifact_sources`,
      );
    };
    return bodyOf(url, await get(url, {}, allow), LIMITS.artifact_bytes);
  },
};
