// The CI job that runs `station verify --post` on each pull request.
import type { ForgeKind } from '../../../adapters/forges/forge.js';

const ABOUT = `# Posts the plan on each pull request, and runs the gate on it.
# Stationmaster is on no public registry. Set the repository variable STATION_PACKAGE to where npm can install it
# from: the address of a tarball that \`npm pack\` made, or a git address with a commit.`;

const INSTALL =
  'npm install --global "${STATION_PACKAGE:?set this repository variable to the source of Stationmaster}"';

/** Config roots that share a repository each have their own job, comment and check. */
function nameOf(root: string): string {
  return ['station', ...(root.match(/\w+/g) ?? [])].join('-');
}

function scopeOf(root: string, indent: number): string {
  const scope = root.match(/\w+/g)?.join('-');
  return scope ? `\n${' '.repeat(indent)}STATION_FORGE_SCOPE: '${scope}'` : '';
}

/** The job installs before it checks out, so that no file of the pull request can affect what is installed. */
function actions(root: string, token: string): string {
  return `${ABOUT}
name: ${nameOf(root)}
on: pull_request
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency:
  group: ${nameOf(root)}-\${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Stationmaster
        run: ${INSTALL}
        env:
          STATION_PACKAGE: \${{ vars.STATION_PACKAGE }}
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Verify
        run: station verify --post --base "origin/$BASE"
        working-directory: ./${root}
        env:
          BASE: \${{ github.event.pull_request.base.ref }}
          STATION_FORGE_TOKEN: \${{ secrets.${token} }}${scopeOf(root, 10)}
`;
}

function gitlab(root: string): string {
  return `${ABOUT}
# Set the masked variable STATION_FORGE_TOKEN to a project access token with the scope api: the job's own may not post.
${nameOf(root)}:
  image: node:22
  interruptible: true
  timeout: 20 minutes
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: '0'${scopeOf(root, 4)}
  script:
    - (cd / && unset STATION_FORGE_TOKEN && ${INSTALL})
    - cd ./${root}
    - station verify --post --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
`;
}

/** Both `root` and the path are from the top of the repository. */
export function workflow(forge: ForgeKind, root: string): { path: string; text: string } {
  if (forge === 'gitlab') return { path: '.gitlab-ci.yml', text: gitlab(root) };
  return { path: `.${forge}/workflows/${nameOf(root)}.yml`, text: actions(root, `${forge.toUpperCase()}_TOKEN`) };
}
