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
function misconfigured(config, setting) {
  const wrong = Object.keys(config).find((key) => key !== setting || typeof config[key] !== "boolean");
  if (wrong === void 0) return void 0;
  const evidence = `cannot use config.${excerpt(wrong, 0, 100)}: the only setting is ${setting}, true or false`;
  return { checks: [{ id: "config", required: true, verdict: "error", evidence }] };
}

// verifiers/provenance.ts
function describe() {
  return description("Checks that the pin, the stored bytes, the source receipt and the declared source agree.");
}
function invoke(_command, { plugin, config }, host) {
  const refusal = misconfigured(config, "require_source");
  if (refusal) return refusal;
  const stored = host.call("evidence", { get: "artifact" });
  const source = plugin.source ? checkSource(plugin.source, stored, host) : checkNoSource(config.require_source === true);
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
function checkSource(declared, { receipt }, host) {
  const found = host.call("evidence", { get: "source" });
  if (!found || !receipt.source) return rejected("source", `the declared source ${declared.path} is not in the commit`);
  const other = [receipt.source, found].find(
    ({ path, sha256 }) => path !== declared.path || sha256 !== declared.sha256
  );
  if (other) return rejected("source", { expected: declared, actual: { path: other.path, sha256: other.sha256 } });
  const files = found.files.length === 1 ? "1 file" : `${found.files.length} files`;
  return passed("source", `${declared.path} (${files}) has the declared digest`);
}
function checkNoSource(required) {
  return required ? rejected("source", "the manifest declares no source, and this contract demands one") : passed("source", "the manifest declares no source, and this contract does not demand one");
}
export {
  describe,
  invoke
};
