// Lists a repository's open issues through the service `forge`. The host adds the token; this code never sees it.
export function describe() {
  const input_schema = {
    type: 'object',
    required: ['owner', 'repo'],
    properties: { owner: { type: 'string' }, repo: { type: 'string' } },
  };
  const description = 'List the newest open issues of a repository.';
  return { api_version: 1, commands: [{ name: 'issues.list', description, input_schema }] };
}

export function invoke(command, { owner, repo }, host) {
  if (!owner || !repo) throw new Error('the input needs owner and repo');
  const { status, body } = host.call('forge', {
    path: `/repos/${encodeURIComponent(owner)}/${encodeURIComponent(repo)}/issues`,
    query: { state: 'open', per_page: 100 },
    headers: { accept: 'application/json' },
  });
  if (status !== 200) throw new Error(`the forge answered ${status}`);
  // The forge lists pull requests among the issues.
  return JSON.parse(body)
    .filter((issue) => !issue.pull_request)
    .map(({ number, title }) => ({ number, title }));
}
