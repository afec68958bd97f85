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

// verifiers/build.ts
var OUTPUT_CHARS = 2e3;
function describe() {
  return description("Rebuilds the artifact from its source, and requires the pinned digest.");
}
function invoke(_command, { plugin, config }, host) {
  const [setting] = Object.keys(config);
  if (setting !== void 0) return unusable(setting, "there are no settings");
  const { toolchain, entry } = plugin.source ?? {};
  if (!toolchain || !entry)
    return { checks: [rejected("toolchain", "the manifest must declare a source, with a toolchain and an entry")] };
  const built = host.call("probe", { do: "build" });
  const ran = checkRun(toolchain, built);
  if (ran.verdict !== "passed") return { checks: [ran] };
  if (built.sha256 === null) return { checks: [ran, rejected("entry", `the build wrote no ${entry}`)] };
  if (built.sha256 !== plugin.sha256)
    return { checks: [ran, rejected("digest", { expected: plugin.sha256, actual: built.sha256 })] };
  return { checks: [ran, passed("digest", `the rebuilt ${entry} has the pinned digest`), checkEntry(entry, host)] };
}
function tail(text) {
  return excerpt(text, Math.max(0, text.length - OUTPUT_CHARS), OUTPUT_CHARS);
}
function checkRun(toolchain, { error, exit_code, stdout, stderr }) {
  if (error) return failed("toolchain", error);
  if (exit_code === 0) return passed("toolchain", `${toolchain} exited with 0`);
  return rejected("toolchain", { exit_code, stdout: tail(stdout), stderr: tail(stderr) });
}
function checkEntry(entry, host) {
  const failure = host.call("probe", { do: "install", subject: "candidate" }).error ?? host.call("probe", { do: "describe" })?.error;
  return failure ? failed("entry", failure) : passed("entry", `${entry} loads and describes itself`);
}
export {
  describe,
  invoke
};
