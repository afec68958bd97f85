export function describe() {
  const input_schema = { type: 'object', required: ['title'], properties: { title: { type: 'string' } } };
  const description = 'Turn a title into a name for a URL.';
  return { api_version: 1, commands: [{ name: 'slug.make', description, input_schema }] };
}

export function invoke(command, { title }) {
  if (typeof title !== 'string') throw new Error('the input needs a title');
  return wordsOf(title).join('-');
}
export function wordsOf(text) {
  return text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}
