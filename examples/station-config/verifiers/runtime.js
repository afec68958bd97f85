// A standard verifier of Stationmaster. After any edit, run `station pin`.

// verifiers/checks.ts
var OUTAGES = ["runtime_failed", "internal"];
var MESSAGE_CHARS = 500;
function description(text) {
  return { api_version: 1, commands: [{ name: "verify", description: text }] };
}
function passed(id, evidence) {
  return { id, required: true, verdict: "passed", evidence };
}
function rejected(id, evidence) {
  return { id, required: true, verdict: "rejected", evidence };
}
function isOutage({ code }) {
  return OUTAGES.includes(code);
}
function failureText({ code, message }) {
  return `${code}: ${excerpt(message, 0, MESSAGE_CHARS)}`;
}
function failed(id, failure) {
  return { id, required: true, verdict: isOutage(failure) ? "error" : "rejected", evidence: failureText(failure) };
}
function excerpt(text, start, length) {
  const end = start + length;
  return `${start > 0 ? "\u2026" : ""}${text.slice(start, end)}${end < text.length ? "\u2026" : ""}`;
}

// verifiers/runtime.ts
function describe() {
  return description("Rehearses a cold replacement and its rollback in a disposable station.");
}
function invoke(_command, { plugin, before }, host) {
  const { check: started, serving } = startPredecessor(before, host);
  if (started.verdict !== "passed") return { checks: [started] };
  const replaced = serve("replace", "candidate", plugin, host);
  if (replaced.verdict !== "passed") return { checks: [started, replaced] };
  const rolledBack = serving ? serve("rollback", "predecessor", serving, host) : rollBackToNothing(host);
  return { checks: [started, replaced, rolledBack] };
}
function startPredecessor(before, host) {
  if (!before) return { check: passed("predecessor", "there is none: this is a first install") };
  const { error } = host.call("probe", { do: "install", subject: "predecessor" });
  const answer = error ? null : host.call("probe", { do: "describe" });
  const failure = error ?? answer?.error;
  if (!failure) return { check: checkAnswer("predecessor", before, answer), serving: before };
  if (isOutage(failure)) return { check: failed("predecessor", failure) };
  const evidence = `${before.version} no longer starts, so this is rehearsed as a first install (${failureText(failure)})`;
  return { check: passed("predecessor", evidence) };
}
function serve(id, subject, manifest, host) {
  const { error } = host.call("probe", { do: "install", subject });
  return error ? failed(id, error) : checkAnswer(id, manifest, host.call("probe", { do: "describe" }));
}
function checkAnswer(id, { version, sha256 }, answer) {
  if (answer?.error) return failed(id, answer.error);
  if (answer?.sha256 !== sha256) return rejected(id, { expected: sha256, actual: answer?.sha256 ?? null });
  return passed(id, `${version} answers, with the digest ${sha256.slice(0, 12)}`);
}
function rollBackToNothing(host) {
  host.call("probe", { do: "remove" });
  const answer = host.call("probe", { do: "describe" });
  if (answer) return rejected("rollback", { expected: null, actual: answer.sha256 });
  return passed("rollback", "nothing answers once the candidate is removed");
}
export {
  describe,
  invoke
};
