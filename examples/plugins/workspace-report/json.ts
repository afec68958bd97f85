// As much JSON as the commands need. AssemblyScript has none of its own, and the station sends only valid JSON.

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

export function quote(text: string): string {
  const parts = ['"'];
  let start = 0;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit >= 0x20 && unit !== QUOTE && unit !== BACKSLASH) continue;
    parts.push(text.substring(start, at));
    parts.push('\\u' + unit.toString(16).padStart(4, '0'));
    start = at + 1;
  }
  parts.push(text.substring(start));
  parts.push('"');
  return parts.join('');
}

class Reader {
  at: i32 = 0;

  constructor(public json: string) {}

  /** Reads from just after an opening quote to just after its closing one. */
  string(): string {
    const parts: string[] = [];
    let start = this.at;
    while (this.json.charCodeAt(this.at) !== QUOTE) {
      if (this.json.charCodeAt(this.at++) !== BACKSLASH) continue;
      parts.push(this.json.substring(start, this.at - 1));
      parts.push(this.escape());
      start = this.at;
    }
    parts.push(this.json.substring(start, this.at++));
    return parts.join('');
  }

  escape(): string {
    const letter = this.json.charAt(this.at++);
    if (letter !== 'u') return '"\\/\b\f\n\r\t'.charAt('"\\/bfnrt'.indexOf(letter));
    this.at += 4;
    return String.fromCharCode(I32.parseInt(this.json.substring(this.at - 4, this.at), 16));
  }
}

/** The members of a JSON object whose values are strings. */
export function stringMembers(json: string): Map<string, string> {
  const members = new Map<string, string>();
  const reader = new Reader(json);
  let depth = 0;
  let key = '';
  let inValue = false;
  while (reader.at < json.length) {
    const character = json.charAt(reader.at++);
    if (character === '{' || character === '[') depth++;
    else if (character === '}' || character === ']') depth--;
    else if (character === ':' || character === ',') inValue = character === ':';
    else if (character === '"') {
      const text = reader.string();
      if (depth === 1 && inValue) members.set(key, text);
      else key = text;
    }
  }
  return members;
}
