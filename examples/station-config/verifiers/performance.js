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
function unusable(key, rule) {
  const evidence = `cannot use config.${excerpt(key, 0, 100)}: ${rule}`;
  return { checks: [{ id: "config", required: true, verdict: "error", evidence }] };
}

// verifiers/performance.ts
function describe() {
  return description("Compares the fuel that the candidate and its predecessor use on the same calls.");
}
function invoke(_command, { plugin, before, config }, host) {
  const { max_ratio = 1, ...others } = config;
  const [unknown] = Object.keys(others);
  if (unknown !== void 0 || typeof max_ratio !== "number" || max_ratio <= 0)
    return unusable(unknown ?? "max_ratio", "the only setting is max_ratio, a number above 0");
  return { checks: [checkFuel(plugin, before, max_ratio, host)] };
}
function trialsOf({ smoke }, host) {
  return host.call("evidence", { get: "suite" })?.cases ?? (smoke ? [{ name: "smoke", files: {}, ...smoke }] : []);
}
function measure(trials, host) {
  return trials.map((trial) => {
    const { command, input, files, services = {} } = trial;
    const { fuel, error } = host.call("probe", { do: "invoke", command, input, files, services });
    return { trial, fuel, error };
  });
}
function total(costs) {
  return costs.reduce((sum, { fuel }) => sum + fuel, 0);
}
function uncompared(reason) {
  return passed("fuel", `nothing was compared: ${reason}`);
}
var UNMETERED = ["native-process", "mcp-stdio"];
function checkFuel(plugin, before, max_ratio, host) {
  if (UNMETERED.includes(plugin.runtime))
    return rejected("fuel", "a native process uses no fuel, so its performance cannot be shown");
  const trials = trialsOf(plugin, host);
  if (trials.length === 0)
    return rejected("fuel", "there is nothing to measure: add a regression suite or a smoke call");
  if (!before) return uncompared("this is a first install");
  if (before.sha256 === plugin.sha256) return uncompared("these bytes already serve");
  if (UNMETERED.includes(before.runtime)) return uncompared(`${before.version} is a native process, and uses no fuel`);
  const { error } = host.call("probe", { do: "install", subject: "predecessor" });
  if (error && isOutage(error)) return failed("fuel", error);
  if (error) return uncompared(`${before.version} no longer starts (${failureText(error)})`);
  const baseline = measure(trials, host).filter((cost) => !cost.error);
  if (baseline.length === 0) return uncompared(`${before.version} completes none of the calls`);
  return compare(baseline, trials.length - baseline.length, max_ratio, host);
}
function compare(baseline, left_out, max_ratio, host) {
  const { error } = host.call("probe", { do: "install", subject: "candidate" });
  if (error) return failed("fuel", error);
  const costs = measure(
    baseline.map(({ trial }) => trial),
    host
  );
  const broken = costs.find((cost) => cost.error);
  if (broken?.error)
    return failed("fuel", { ...broken.error, message: `${broken.trial.name}: ${broken.error.message}` });
  const [predecessor, candidate] = [total(baseline), total(costs)];
  const ratio = Number((candidate / predecessor).toFixed(4));
  const evidence = { calls: costs.length, left_out, predecessor, candidate, ratio, max_ratio };
  return candidate <= predecessor * max_ratio ? passed("fuel", evidence) : rejected("fuel", evidence);
}
export {
  describe,
  invoke
};
