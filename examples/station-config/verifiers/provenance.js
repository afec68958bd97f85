// A standard verifier of Stationmaster. After any edit, run `station pin`.

// verifiers/checks.ts
function description(text) {
  return { api_version: 1, commands: [{ name: "verify", description: text }] };
}
function passed(id, evidence) {
  return { id, required: true, verdict: "passed", evidence };
}
function rejected(id, evidence) {
  return { id, required: true, verdict: "rejected", evidence };
}
function excerpt(text, start, length) {
  const end = start + length;
  return `${start > 0 ? "\u2026" : ""}${text.slice(start, end)}${end < text.length ? "\u2026" : ""}`;
}
function unusable(key, rule) {
  const evidence = `cannot use config.${excerpt(key, 0, 100)}: ${rule}`;
  return { checks: [{ id: "config", required: true, verdict: "error", evidence }] };
}
function misconfigured(config, setting) {
  const wrong = Object.keys(config).find((key) => key !== setting || typeof config[key] !== "boolean");
  return wrong === void 0 ? void 0 : unusable(wrong, `the only setting is ${setting}, true or false`);
}

// verifiers/provenance.ts
var LISTED_CHANGES = 100;
function describe() {
  return description("Checks that the pin, the stored bytes, the source receipt and the declared source agree.");
}
function invoke(_command, { plugin, before, config }, host) {
  const refusal = misconfigured(config, "require_source");
  if (refusal) return refusal;
  const stored = host.call("evidence", { get: "artifact" });
  const source = plugin.source ? checkSource(plugin.source, stored, before, host) : checkNoSource(config.require_source === true);
  return { checks: [checkDigest(plugin, stored), checkReceipt(plugin, stored), source] };
}
function checkDigest(plugin, stored) {
  if (stored.sha256 !== plugin.sha256) return rejected("digest", { expected: plugin.sha256, actual: stored.sha256 });
  return passed("digest", `the ${stored.size} stored bytes have the pinned digest`);
}
function checkReceipt(plugin, { size, receipt }) {
  if (receipt.artifact === plugin.artifact && receipt.sha256 === plugin.sha256 && receipt.size === size) {
    return passed("receipt", `read from ${receipt.artifact} at ${receipt.commit.slice(0, 12)}`);
  }
  return rejected("receipt", {
    expected: { artifact: plugin.artifact, sha256: plugin.sha256, size },
    actual: { artifact: receipt.artifact, sha256: receipt.sha256, size: receipt.size }
  });
}
function checkSource(declared, { receipt }, before, host) {
  const found = host.call("evidence", { get: "source" });
  if (!found || !receipt.source) return rejected("source", `the declared source ${declared.path} is not in the commit`);
  const other = [receipt.source, found].find(
    ({ path: path2, sha256 }) => path2 !== declared.path || sha256 !== declared.sha256
  );
  if (other) return rejected("source", { expected: declared, actual: { path: other.path, sha256: other.sha256 } });
  const { path, ref, tree, files } = found;
  return passed("source", { path, ref, tree, files: files.length, changed: changedFiles(found, before) });
}
function changedFiles({ changes }, before) {
  if (!before?.source) return before ? `all: ${before.version} declared no source` : "all: this is a first install";
  if (!changes) return `unknown: the station has no list of the source files of ${before.version}`;
  const listed = changes.slice(0, LISTED_CHANGES).map(({ change, path }) => `${change} ${excerpt(path, 0, 200)}`);
  return changes.length > listed.length ? [...listed, `and ${changes.length - listed.length} more`] : listed;
}
function checkNoSource(required) {
  return required ? rejected("source", "the manifest declares no source, and this contract demands one") : passed("source", "the manifest declares no source, and this contract does not demand one");
}
export {
  describe,
  invoke
};
