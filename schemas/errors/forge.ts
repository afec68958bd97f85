import type { Entries } from './entry.js';

/** What can go wrong between Stationmaster and the API of GitHub, GitLab or Gitea. */
export const FORGE_ERRORS = {
  forge_unknown: [
    'usage',
    'The forge, repository, pull request or commit to post to is not known, or is mistyped.',
    'run this in the CI job of a pull request, or set STATION_FORGE_KIND, _API, _REPO, _PULL and _COMMIT',
  ],
  forge_token_missing: [
    'no',
    'There is no usable token for the forge.',
    'put a token that may write comments and commit statuses in STATION_FORGE_TOKEN',
  ],
  forge_refused: [
    'no',
    'The forge does not let this token do that, or hides the repository from it.',
    "check the repository's name, and that the token may write its comments and commit statuses",
  ],
  forge_failed: [
    'no',
    'The forge turned a request down, redirected it, or did not answer as its API does.',
    'check the kind of forge, the address of its API, and whether the repository has moved',
  ],
  forge_unreachable: ['wait', 'The forge did not answer, or has a fault of its own.', 'try again later'],
  forge_rate_limited: ['wait', 'The token has used up its requests for now.', 'try again when the limit has reset'],
} as const satisfies Entries;
