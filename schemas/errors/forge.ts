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
    'The token lacks permission for the request, or cannot see the repository.',
    "check the repository's name, and that the token may write its comments and commit statuses",
  ],
  forge_failed: [
    'no',
    'The forge rejected or redirected a request, or sent an unexpected response.',
    'check the kind of forge, the address of its API, and whether the repository has moved',
  ],
  forge_unreachable: ['wait', 'The forge did not answer, or had a server error.', 'try again later'],
  forge_rate_limited: ['wait', "The token has reached the forge's rate limit.", 'try again when the limit has reset'],
} as const satisfies Entries;
