// Sends mail through the service `mail-api`. The host adds the key; this code never sees it.
export function describe() {
  const text = { type: 'string' };
  const input_schema = { type: 'object', required: ['to', 'subject'], properties: { to: text, subject: text, text } };
  return { api_version: 1, commands: [{ name: 'mail.send', description: 'Send one mail.', input_schema }] };
}

export function invoke(command, { to, subject, text = '' }, host) {
  const mail = { to, subject, text };
  const { status, body } = host.call('mail-api', { method: 'POST', path: '/email', json: mail });
  if (status !== 200) throw new Error(`the mail service answered ${status}`);
  return { id: JSON.parse(body).id };
}
