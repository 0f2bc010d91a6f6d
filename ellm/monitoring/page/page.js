"use strict";
// Text from the run only ever reaches the page as text nodes.

const REFRESH_MS = 1000;
const MAX_ACTORS = 16;
const ENDED = ["finished", "stopped", "failed", "silent"];
const LOST = { state: "silent", reason: "It has ended, or is out of reach.", llm_queue: 0 };

const byId = (id) => document.getElementById(id);
const write = (id, ...children) => fill(byId(id), children);
const format = (options) => (value) =>
  value == null ? "–" : new Intl.NumberFormat("en", options).format(value);
const whole = format({ maximumFractionDigits: 0 });
const tenths = format({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
const compact = format({ notation: "compact", maximumSignificantDigits: 3 });
const percent = format({ style: "percent" });
const finePercent = format({ style: "percent", minimumFractionDigits: 2, roundingMode: "floor" });

function duration(seconds) {
  const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${Math.floor(seconds)} s`;
}

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

/** Gives a node these children, but leaves what is unchanged alone, so a selection survives. */
function fill(node, children) {
  const wanted = [...element("div", ...children.filter((child) => child !== "")).childNodes];
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
  wanted.forEach((fresh, at) => {
    const old = node.childNodes[at];
    if (!old) node.append(fresh);
    else if (old.cloneNode().isEqualNode(fresh.cloneNode())) fill(old, [...fresh.childNodes]);
    else old.replaceWith(fresh);
  });
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

/** Round values from 0 to `top` or just past it, about `count` of them. */
function ticks(top, count) {
  const unit = 10 ** Math.floor(Math.log10(top / count));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor >= top / count);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}

function drawChart(id, points, [xFrom, xTo], xLabels) {
  const svg = byId(id), { width, height } = svg.getBoundingClientRect();
  const left = 38, right = width - 14, top = 8, bottom = height - 20;
  const values = points.map(([, value]) => value), floor = Math.floor(Math.min(0, ...values));
  const levels = ticks(Math.max(1, ...values) - floor, height / 45).map((level) => floor + level);
  const x = (value) => left + ((value - xFrom) / (xTo - xFrom)) * (right - left);
  const y = (value) => bottom - ((value - floor) / (levels.at(-1) - floor)) * (bottom - top);
  const grid = [
    ...levels.flatMap((level) => [
      shape("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
      shape("text", { x: left - 8, y: y(level) + 4, "text-anchor": "end" }, compact(level)),
    ]),
    ...xLabels.map(([at, label]) =>
      shape("text", { x: x(at), y: height - 3, "text-anchor": "middle" }, label)),
  ];
  if (!points.length) return fill(svg, grid);
  const line = points.map(([at, value]) => `${x(at)},${y(value)}`).join(" ");
  const [lastAt, lastValue] = points.at(-1);
  fill(svg, [
    ...grid,
    shape("polygon", { points: `${x(points[0][0])},${bottom} ${line} ${x(lastAt)},${bottom}` }),
    shape("polyline", { points: line }),
    shape("circle", { cx: x(lastAt), cy: y(lastValue), r: 3.5 }),
  ]);
}

function drawBars(id, entries, top, label) {
  write(id, ...entries.map(([name, value]) => {
    const bar = element("div");
    bar.style.setProperty("--share", `${(100 * value) / top}%`);
    const row = element("div", element("span", name), bar, element("span", label(value)));
    row.classList.add("bar");
    row.classList.toggle("zero", !value);
    row.classList.toggle("waiting", name.startsWith("waiting"));
    return row;
  }));
}

const ranked = (values) => Object.entries(values).sort((a, b) => b[1] - a[1]);

function drawHeader({ run, state, steps, wall_seconds, seconds_left }) {
  document.title = `${run.steps ? percent(steps / run.steps) : compact(steps)} · ${run.name} · ELLM`;
  write("name", run.name);
  write("state", state);
  document.body.classList.toggle("well", ["training", "evaluating", "finished"].includes(state));
  document.body.classList.toggle("failed", state === "failed");
  document.body.classList.toggle("ended", ENDED.includes(state));
  write("about", [run.method, run.model, `seed ${run.seed}`].filter(Boolean).join(" · "));
  const left = state === "training" && seconds_left ? ` · ${duration(seconds_left)} left` : "";
  const total = run.steps ? ` of ${whole(run.steps)}` : ""; // a wrapper does not know it
  write("progress", `${whole(steps)}${total} steps in ${duration(wall_seconds)}${left}`);
  byId("done").style.width = `${run.steps ? (100 * steps) / run.steps : 0}%`;
}

function drawTiles(status) {
  const { memo, cache, llm } = status.lookups;
  const ended = ENDED.includes(status.state);
  write("speed", ended ? "–" : whole(status.steps_per_second));
  write("speed-note", ended ? "" : `${tenths(status.updates_per_second)} updates per second`);
  write("hits", finePercent(status.cache_hit_rate));
  write("hits-note", `memo ${compact(memo)} · cache ${compact(cache)} · LLM ${compact(llm)}`);
  write("measure", status.measure ?? "Score");
  write("curve-note", `${status.measure?.toLowerCase() ?? "score"}, by step`);
  write("score", tenths(status.score));
  write("prompts", whole(status.llm_queries));
  const batches = status.llm_batch_size == null ? "" :
    ` · ${tenths(status.llm_batch_size)} a batch · ${tenths(status.llm_latency_seconds)} s wait`;
  const tokens = !status.llm_prompt_tokens ? "" :
    ` · ${whole(status.llm_prompt_tokens)} tokens in, ${whole(status.llm_reply_tokens)} out`;
  const unread = !status.llm_unreadable ? "" : ` · ${whole(status.llm_unreadable)} made no sense`;
  write("prompts-note", `${whole(status.llm_queue)} queued${batches}${tokens}${unread}`);
}

function drawAgent(agent) {
  write("caption", agent ? agent.caption : "No agent has had its goals yet.");
  byId("picture").hidden = !agent?.picture;
  if (!agent) return;
  if (agent.picture) byId("picture").src = `data:image/png;base64,${agent.picture}`;
  write("goals", ...agent.goals.map((goal) => element("li", goal)));
  write("rewards", ...agent.rewards.map(({ caption, goal, reward }) =>
    element("li",
      element("span", caption === goal ? goal : `${caption} ≈ ${goal}`),
      element("b", `+${reward.toFixed(2)}`))));
}

function drawCounts(counts) {
  const svg = shape("svg", { viewBox: `0 0 ${counts.length} 1`, preserveAspectRatio: "none" });
  const top = Math.max(1, ...counts);
  svg.append(...counts.map((count, at) =>
    shape("rect", { x: at, width: 0.8, y: 1 - count / top, height: count / top })));
  return element("span", svg, element("span", compact(counts.reduce((a, b) => a + b, 0))));
}

function drawExchange({ examples, question, answer }) {
  return element("pre", element("span", examples), question, " ", element("b", answer));
}

/** Rows are kept from one status to the next, so that an open one stays open and in place. */
const goalRows = new Map();

function drawGoals(goals = []) {
  const list = byId("history"), names = new Set(goals.map(({ goal }) => goal));
  list.parentElement.hidden = !goals.length;
  for (const [name, row] of goalRows) {
    if (!names.has(name) && !row.open) { row.remove(); goalRows.delete(name); }
  }
  const reading = list.matches(":hover, :focus-within") || list.querySelector("[open]") ||
    getSelection().containsNode(list, true);
  for (const [rank, { goal, suggested, reached, exchanges }] of goals.entries()) {
    if (!goalRows.has(goal)) goalRows.set(goal, element("details", element("summary"), element("div")));
    const row = goalRows.get(goal), [summary, body] = row.children;
    summary.className = "goal-row";
    fill(summary, [element("span", goal), drawCounts(suggested), drawCounts(reached)]);
    if (!body.querySelector("pre")) {
      fill(body, exchanges.length ? exchanges.map(drawExchange) : ["No prompt is noted for it."]);
    }
    if (!row.isConnected) list.append(row);
    if (!reading && list.children[rank] !== row) list.children[rank].before(row);
  }
}

/** What there is to say of the run's state, in pieces. */
function notice({ state, reason, resume, llm_activity, steps_per_second }) {
  const advice = (words, more = "") => resume ? [element("p", words, element("code", resume + more))] : [];
  if (state === "finished") return advice("The run has finished. To train it further: ", " --steps N");
  if (state === "stopped") return advice("The run has stopped. To go on: ");
  if (state === "failed") return [element("p", `The run has failed: ${reason}`), ...advice("To go on: ")];
  if (state === "silent") return [element("p", reason), ...advice("If it has ended, to go on: ")];
  const said = reason ?? (steps_per_second ? "" : llm_activity);
  return said ? [element("p", said)] : [];
}

const GRADE_MARKS = { "stand-in": "~", user: "!" };
const openReasons = new Set();

function signed(value) {
  return value == null ? "–" : `${value > 0 ? "+" : ""}${value.toFixed(2)}`;
}

function eventCell(each) {
  const reasons = [
    ...(each.situations ?? []).map((e) => `${signed(e.reward)} when: ${e.when}`),
    ...(each.outdone_by ? [`The LLM prefers: ${each.outdone_by}`] : []),
    ...(each.exchanges ?? []).map((e) => `${e.question} ${e.answer}`),
  ];
  if (!reasons.length) return element("td", each.caption);
  const lines = reasons.map((text) => element("p", text));
  const details = element("details", element("summary", each.caption), ...lines);
  details.open = openReasons.has(each.caption);
  details.ontoggle = () => openReasons[details.open ? "add" : "delete"](each.caption);
  return element("td", details);
}

function drawDiscoveries(rows) {
  byId("catalogue").parentElement.hidden = !rows;
  write("discoveries", ...(rows ?? []).map((each) => {
    const grade = `${GRADE_MARKS[each.graded_by] ?? ""}${signed(each.grade)}`;
    const rewards = each.situations?.length ? each.situations : [each];
    const [most, least] = [rewards[0], rewards.at(-1)].map((e) => signed(e.reward));
    const reward = most === least ? most : `${least} to ${most}`;
    const met = each.count ? whole(each.count) : "imagined";
    const cells = [met, grade, reward, each.verdict ?? "waiting", whole(each.paid)];
    const row = element("tr", eventCell(each), ...cells.map((text) => element("td", text)));
    row.className = each.verdict ?? "";
    return row;
  }));
}

function drawSystem(status) {
  drawBars("learner-time", ranked(status.learner_time), 1, percent);
  drawBars("actor-time", ranked(status.actor_time), 1, percent);
  const restarts = ranked(status.restarts).filter(([, count]) => count);
  const facts = {
    "Replay": `${percent(status.replay_fill)} full`,
    "Policy lag": `${whole(status.policy_lag)} updates`,
    "Epsilon": status.epsilon?.toFixed(2) ?? "–",
    "Reward batch": `${whole(status.reward_batch_size)} pairs`,
    "Restarts": restarts.map((pair) => pair.join(" ")).join(", ") || "none",
  };
  write("system", ...Object.entries(facts).map(([name, value]) =>
    element("div", element("dt", name), element("dd", value))));
}

function drawSpeeds(status) {
  const now = status.throughput.at(-1)?.[0] ?? 0;
  const minutes = [3, 2, 1, 0].map((ago) => [now - 60 * ago, ago ? `−${ago} min` : "now"]);
  const recent = status.throughput.filter(([at]) => at >= now - 180);
  drawChart("throughput", recent, [now - 180, now], minutes);

  let actors = Object.entries(status.actor_steps_per_second);
  const fastest = Math.max(1, ...actors.map(([, speed]) => speed)), many = actors.length > MAX_ACTORS;
  write("actors-note", `steps per second${many ? `, the slowest ${MAX_ACTORS} of ${actors.length}` : ""}`);
  if (many) actors = actors.sort((a, b) => a[1] - b[1]).slice(0, MAX_ACTORS);
  drawBars("actors", actors.map(([id, speed]) => [`actor ${id}`, speed]), fastest, whole);
}

function draw(status) {
  const total = Math.min(status.run.steps ?? Infinity, ticks(Math.max(1000, 1.1 * status.steps), 5).at(-1));
  const steps = ticks(total, 5).filter((at) => at <= total).map((at) => [at, compact(at)]);
  const rates = ranked(status.success_rates).map(([name, rate]) => [name.replaceAll("_", " "), rate / 100]);
  drawHeader(status);
  write("warning", status.warning ?? "");
  byId("warning").hidden = !status.warning;
  write("notice", ...notice(status));
  byId("notice").hidden = !byId("notice").hasChildNodes();
  drawTiles(status);
  drawGoals(status.goals);
  drawChart("curve", status.curve, [0, total], steps);
  drawAgent(status.agent);
  drawDiscoveries(status.discoveries);
  byId("achievements").parentElement.hidden = Boolean(status.measure) && !rates.length;
  drawBars("achievements", rates, 1, percent);
  drawSystem(status);
  if (!ENDED.includes(status.state)) drawSpeeds(status);
}

let latest = null;
addEventListener("resize", () => latest && draw(latest));

async function refresh() {
  const status = await fetch("status.json?page", { signal: AbortSignal.timeout(5000) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  // Without an answer, the last status stands only if it told how the run ended.
  if (status) latest = status;
  else if (latest && !ENDED.includes(latest.state)) latest = { ...latest, ...LOST };
  if (latest) draw(latest);
}

refresh();
