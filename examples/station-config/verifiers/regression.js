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
function misconfigured(config, setting) {
  const wrong = Object.keys(config).find((key) => key !== setting || typeof config[key] !== "boolean");
  return wrong === void 0 ? void 0 : unusable(wrong, `the only setting is ${setting}, true or false`);
}

// verifiers/difference.ts
var SHOWN_CHARS = 600;
var LEAD_CHARS = 100;
var SHOWN_DEPTH = 16;
function difference(expected, actual) {
  const left = canonical(expected);
  const right = canonical(actual);
  if (left === right) return void 0;
  if (Math.max(left.length, right.length) <= SHOWN_CHARS && !deeperThan([expected, actual], SHOWN_DEPTH)) {
    return { expected, actual };
  }
  const bothText = typeof expected === "string" && typeof actual === "string";
  return bothText ? aroundFirstChange(expected, actual) : aroundFirstChange(left, right);
}
function aroundFirstChange(left, right) {
  let same = 0;
  while (same < left.length && left[same] === right[same]) same++;
  const start = Math.max(0, same - LEAD_CHARS);
  return { expected: excerpt(left, start, SHOWN_CHARS), actual: excerpt(right, start, SHOWN_CHARS) };
}
function canonical(value) {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  const members = Object.entries(value).map(([key, member]) => `${JSON.stringify(key)}:${canonical(member)}`);
  return `{${members.sort().join(",")}}`;
}
function deeperThan(value, depth) {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((member) => deeperThan(member, depth - 1));
}

// verifiers/cases.ts
var DETAILED_FILES = 5;
function runCase({ name, command, input, files, state = {}, services = {}, expect }, host) {
  const result = host.call("probe", { do: "invoke", command, input, files, state, services });
  if (result.error && isOutage(result.error)) return failed(name, result.error);
  const differs = compareEnding(expect, result) ?? compareOutput(expect, result) ?? compareFiles(expect, result);
  return differs ? rejected(name, differs) : passed(name, "as expected");
}
function compareEnding({ error: wanted }, { error, sha256 }) {
  const expected = wanted === void 0 ? "success" : { error: excerpt(wanted, 0, 200) };
  if (!error) return wanted === void 0 ? void 0 : { expected, actual: "success" };
  const said = wanted !== void 0 && sha256 !== null && error.message.includes(wanted);
  return said || error.code === wanted ? void 0 : { expected, actual: { error: failureText(error) } };
}
function compareOutput(expect, { output }) {
  return expect.output === void 0 ? void 0 : difference(expect.output, output);
}
function compareFiles(expect, result) {
  const files = new Map(Object.entries(result.files));
  const wrong = Object.entries(expect.files ?? {}).flatMap(([path, text]) => {
    const differs = difference(text, files.get(path) ?? null);
    return differs ? [{ path: excerpt(path, 0, 200), ...differs }] : [];
  }).slice(0, DETAILED_FILES);
  if (wrong.length === 0) return void 0;
  return {
    expected: { files: Object.fromEntries(wrong.map(({ path, expected }) => [path, expected])) },
    actual: { files: Object.fromEntries(wrong.map(({ path, actual }) => [path, actual])) }
  };
}

// verifiers/regression.ts
var DETAILED_CASES = 10;
function describe() {
  return description("Runs the plugin's regression suite against the candidate.");
}
function invoke(_command, { config }, host) {
  const refusal = misconfigured(config, "require_suite");
  if (refusal) return refusal;
  const suite = host.call("evidence", { get: "suite" });
  if (!suite) return { checks: [checkNoSuite(config.require_suite === true)] };
  const { error } = host.call("probe", { do: "install", subject: "candidate" });
  if (error) return { checks: [failed("install", error)] };
  const checks = suite.cases.map((each) => runCase(each, host));
  for (const check of checks.filter(({ verdict }) => verdict !== "passed").slice(DETAILED_CASES)) {
    check.evidence = `only the first ${DETAILED_CASES} failures are shown`;
  }
  return { checks };
}
function checkNoSuite(required) {
  return required ? rejected("suite", "the plugin has no regression suite, and this contract demands one") : passed("suite", "the plugin has no regression suite, and this contract does not demand one");
}
export {
  describe,
  invoke
};
