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
  const differs2 = compareEnding(expect, result) ?? compareOutput(expect, result) ?? compareFiles(expect, result);
  return differs2 ? rejected(name, differs2) : passed(name, "as expected");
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
    const differs2 = difference(text, files.get(path) ?? null);
    return differs2 ? [{ path: excerpt(path, 0, 200), ...differs2 }] : [];
  }).slice(0, DETAILED_FILES);
  if (wrong.length === 0) return void 0;
  return {
    expected: { files: Object.fromEntries(wrong.map(({ path, expected }) => [path, expected])) },
    actual: { files: Object.fromEntries(wrong.map(({ path, actual }) => [path, actual])) }
  };
}

// verifiers/loop-log.ts
var ORDER = /^(turn_started (step_started inference (tool_call tool_result )*step_ended )+turn_ended )+run_ended$/;
var STEP_REASONS = ["tool_calls", "text", "cut_short"];
function eventsOf({ events }, type) {
  return events.filter((event) => event.type === type);
}
function differs(what, expected, actual) {
  const found = difference(JSON.parse(JSON.stringify(expected)), JSON.parse(JSON.stringify(actual)));
  return found && `${what}: expected ${JSON.stringify(found.expected)}, but got ${JSON.stringify(found.actual)}`;
}
function endingOf(run) {
  const error = eventsOf(run, "run_ended")[0]?.error;
  return error && run.state !== "cancelled" ? `${run.state} (${error.message.slice(0, 300)})` : run.state;
}
function identityFault(run, sha256) {
  const deciders = [...new Set(eventsOf(run, "decided").map((event) => event.sha256))];
  return differs("the digests that chose its actions", [sha256], deciders);
}
function orderFault({ events }) {
  const order = events.map(({ type }) => type).filter((type) => /^(turn_|step_|inference|tool_call|tool_result|run_ended)/.test(type)).join(" ");
  return ORDER.test(order) ? void 0 : `its events came as ${order.slice(0, 400)}`;
}
function pairingFault(run, reason) {
  const counted = (numbers2) => numbers2.map((_number, index) => index + 1);
  const [steps, turns, numbers] = [
    eventsOf(run, "step_started").map(({ step }) => step),
    eventsOf(run, "turn_started").map(({ turn }) => turn),
    run.events.map(({ number }) => number)
  ];
  const illegal = eventsOf(run, "step_ended").find((event) => !STEP_REASONS.includes(event.reason));
  return differs("its ending", reason, endingOf(run)) ?? differs("event numbers", counted(numbers), numbers) ?? differs("step numbers", counted(steps), steps) ?? differs("turn numbers", counted(turns), turns) ?? differs(
    "steps that ended",
    steps,
    eventsOf(run, "step_ended").map(({ step }) => step)
  ) ?? differs(
    "turns that ended",
    turns,
    eventsOf(run, "turn_ended").map(({ turn }) => turn)
  ) ?? differs("the end of its last turn", reason, eventsOf(run, "turn_ended").at(-1)?.reason ?? null) ?? (illegal && `a step ended for the reason ${illegal.reason}`);
}
function replayFault({ requests, events }, stored) {
  const replied = stored.messages.map(({ role }) => role).lastIndexOf("assistant");
  return differs("the stored events", events, stored.events) ?? differs(
    "the replayed conversation",
    requests.at(-1)?.messages.slice(0, replied) ?? [],
    stored.messages.slice(0, Math.max(replied, 0))
  );
}
function resultFault(run, outcomes) {
  const asked = eventsOf(run, "inference").flatMap(({ tool_calls }) => tool_calls.map(({ id }) => id));
  const results = eventsOf(run, "tool_result");
  if (new Set(asked).size < asked.length) return "two tool calls have one id";
  const outcomeOf = (id) => results.filter((result) => result.id === id).map(({ error }) => error?.code ?? "ok").join(" and ") || "no result";
  return differs("the results of its tool calls", outcomes, asked.map(outcomeOf)) ?? differs("the number of results", asked.length, results.length);
}
function observed(run) {
  return [
    .../* @__PURE__ */ new Set([
      ...run.events.map(({ type }) => type),
      ...eventsOf(run, "action").map(({ data }) => `hook ${data}`)
    ])
  ];
}
function usageFault(run) {
  const total = (key) => eventsOf(run, "inference").reduce((sum, { usage }) => sum + usage[key], 0);
  return differs(
    "the usage that it reports",
    { input_tokens: total("input_tokens"), output_tokens: total("output_tokens") },
    eventsOf(run, "run_ended")[0]?.usage ?? null
  );
}

// verifiers/loop-contract.ts
var calling = (...tools) => ({
  tool_calls: tools.map((tool) => ({ id: "call", name: `probe_${tool}`, arguments: "{}" }))
});
var ANSWER = { text: "Done." };
var WORK = [calling("echo", "echo"), calling("echo"), ANSWER];
var SCENARIOS = [
  { name: "ordinary work", order: { script: WORK }, ending: "completed", outcomes: ["ok", "ok", "ok"] },
  { name: "a plain answer", order: { script: [ANSWER] }, ending: "completed", outcomes: [] },
  {
    name: "failing tools",
    order: { script: [calling("fail", "slow", "absent", "echo"), ANSWER] },
    ending: "completed",
    outcomes: ["plugin_error", "timed_out", "tool_unknown", "ok"]
  },
  {
    name: "a cancel",
    order: { script: [calling("hang")], cancel_on: "tool_running" },
    ending: "cancelled",
    outcomes: ["cancelled"]
  }
];
var RELIED_ON = [
  "run_started",
  "resolved",
  "turn_started",
  "step_started",
  "inference",
  "tool_call",
  "tool_running",
  "tool_result",
  "step_ended",
  "turn_ended",
  "run_ended"
];
var HOOKS = ["step-start", "before-inference", "after-inference", "after-tool", "step-end"].map(
  (point) => `hook ${point}`
);
function describe() {
  return description("Runs a loop against a scripted model, and checks the log that it leaves.");
}
function invoke(_command, { plugin, before }, host) {
  const past = before && pastOf(host);
  const { error } = host.call("probe", { do: "install", subject: "candidate" });
  if (error) return { checks: [failed("C0", error)] };
  const runs = SCENARIOS.map((scenario) => ({
    ...scenario,
    run: host.call("probe", { do: "run", ...scenario.order })
  }));
  const work = runs[0]?.run;
  const inAny = (faultOf) => runs.map((played) => faultOf(played) && `in ${played.name}, ${faultOf(played)}`).find(Boolean);
  const gone = [...RELIED_ON, ...HOOKS, ...past ? observed(past.work) : []].find(
    (kind) => !observed(work).includes(kind)
  );
  const models = ({ requests }) => requests.map(({ model }) => model);
  return {
    checks: [
      check(
        "C0",
        "the loop that ran is the candidate",
        inAny(({ run }) => identityFault(run, plugin.sha256))
      ),
      check(
        "C1",
        "turns, steps, tool calls and results come in order",
        inAny(({ run }) => orderFault(run))
      ),
      check(
        "C2",
        "starts and ends pair up, numbers rise, and each run ends as it should",
        inAny(({ run, ending }) => pairingFault(run, ending))
      ),
      check(
        "C3",
        "logs replay without loss, and the predecessor's runs load and go on",
        inAny(({ run }) => replayFault(run, host.call("probe", { do: "replay", run: run.id }))) ?? (past ? inheritanceFault(past, host) : void 0)
      ),
      check(
        "C4",
        "each tool call has a unique id and one result, on error, time-out and cancel too",
        inAny(({ run, outcomes }) => resultFault(run, outcomes))
      ),
      check("C6", "no regression case that passed before fails now", past ? regressionFault(past, host) : void 0),
      check("C7", "observers get every event and hook", gone && `nothing emitted ${gone}`),
      check(
        "C8",
        "model routing and usage reporting are unchanged",
        differs("the models that it asked", past ? models(past.work) : WORK.map(() => "default"), models(work)) ?? usageFault(work)
      ),
      // Last, since it leaves the predecessor serving.
      check(
        "C5",
        "a failed install, and a rollback, leave runs and state intact",
        rollbackFault(plugin.sha256, Boolean(past), host)
      )
    ].sort((a, b) => a.id < b.id ? -1 : 1)
  };
}
function check(id, claim, fault) {
  return fault ? rejected(id, `not so that ${claim}: ${fault}`) : passed(id, claim);
}
function passingCases(host) {
  const cases = host.call("evidence", { get: "suite" })?.cases ?? [];
  return cases.filter((each) => runCase(each, host).verdict === "passed").map(({ name }) => name);
}
function pastOf(host) {
  if (host.call("probe", { do: "install", subject: "predecessor" }).error) return null;
  const work = host.call("probe", { do: "run", script: WORK });
  return work.state === "completed" ? { work, paused: host.call("probe", { do: "run", script: WORK.slice(0, 1) }), cases: passingCases(host) } : null;
}
function resumeFault(paused, host) {
  if (paused.state !== "paused") return `a run that should have paused is ${endingOf(paused)}`;
  const resumed = host.call("probe", { do: "run", resume: paused.id, script: WORK.slice(1) });
  const seen = eventsOf(resumed, "state").map(({ value }) => value);
  return differs("the ending of a resumed run", "completed", endingOf(resumed)) ?? differs("its earlier events", paused.events, resumed.events.slice(0, paused.events.length)) ?? differs(
    "a plugin's state",
    seen.map((_value, index) => index + 1),
    seen
  );
}
function inheritanceFault({ work, paused }, host) {
  return replayFault(work, host.call("probe", { do: "replay", run: work.id })) ?? resumeFault(paused, host);
}
function regressionFault({ cases }, host) {
  const passing = passingCases(host);
  const broken = cases.filter((name) => !passing.includes(name));
  return broken.length > 0 ? `it fails ${broken.slice(0, 10).join(", ")}` : void 0;
}
function rollbackFault(sha256, hasPast, host) {
  const paused = host.call("probe", { do: "run", script: WORK.slice(0, 1) });
  if (!host.call("probe", { do: "install", subject: "broken" }).error) return "a broken install went through";
  const serving = host.call("probe", { do: "describe" })?.sha256 ?? null;
  if (hasPast) host.call("probe", { do: "install", subject: "predecessor" });
  return differs("what serves after a failed install", sha256, serving) ?? resumeFault(paused, host);
}
export {
  describe,
  invoke
};
