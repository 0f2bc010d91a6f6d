"use strict";
// The order box. A side episode arrives as fast as it is played, and is shown at a watchable pace.
// It uses the helpers of page.js, and as there, text only ever reaches the page as text nodes.

const FRAME_MS = 125;
const BUSY_REFRESH_MS = 300;
const GONE = "The page's server has ended, or is out of reach. After a run, ellm watch DIR takes orders.";
const TOKEN = new URLSearchParams(location.search).get("token") ?? "";

let episode = null;
let shownStep = 0;
let paused = false;
let off = "";
let refusal = "";

const isBusy = () => Boolean(episode) && !episode.outcome;
const ordersAddress = (more = {}) => `orders?${new URLSearchParams({ token: TOKEN, ...more })}`;
const lastStep = () => Math.max(0, episode.frames.length - 1);

function outcomeText({ outcome, steps, error, activity }) {
  if (shownStep < lastStep()) return paused ? "Paused" : "Playing…";
  return {
    "done": `Done at step ${steps}`,
    "not done": `Not done in ${steps} steps`,
    "ended": `Not done: the episode ended at step ${steps}`,
    "not understood": "Not played",
    "failed": error,
  }[outcome] ?? (off ? "Broken off" : `${activity}…`);
}

/** Each deed once, with the step at which it first came. */
function drawDeeds() {
  const deeds = new Map();
  episode.frames.slice(0, shownStep + 1).forEach(({ deed }, step) => {
    if (deed) deeds.set(deed, [...deeds.get(deed) ?? [], step]);
  });
  const rows = [...deeds].reverse().map(([deed, [first, ...more]]) =>
    element("li",
      element("span", deed),
      element("span", more.length ? `${1 + more.length} times, from step ${first}` : `step ${first}`)));
  write("deeds", ...rows.length ? rows : [element("li", "Nothing")]);
}

function drawFrame() {
  const frame = episode.frames[shownStep], over = episode.outcome && shownStep === lastStep();
  write("outcome", outcomeText(episode));
  byId("outcome").className = !over ? "" : episode.outcome === "done" ? "well" : "ill";
  byId("film").hidden = byId("way").hidden = !frame;
  if (!frame) return;
  byId("frame").hidden = !frame.picture;
  if (frame.picture) byId("frame").src = `data:image/png;base64,${frame.picture}`;
  write("frame-caption", frame.caption);
  write("step", `step ${shownStep}`);
  write("replay", shownStep === lastStep() ? "Replay" : paused ? "Play" : "Pause");
  Object.assign(byId("position"), { max: lastStep(), value: shownStep });
  drawDeeds();
}

function drawEpisode() {
  const { order, understood_as, known_goals, trained_steps, warning } = episode;
  byId("episode").hidden = false;
  write("asked", order);
  write("understood", known_goals ? "Not understood: it matches no goal that the agent knows." : understood_as ?? "");
  write("weights", trained_steps == null ? "" : `Trained for ${whole(trained_steps)} steps`);
  write("episode-warning", warning ?? "");
  for (const id of ["understood", "weights"]) byId(id).parentElement.hidden = !byId(id).textContent;
  byId("known").parentElement.hidden = !known_goals;
  write("known", ...known_goals?.length ? known_goals.map((goal) => element("button", goal)) : ["None yet"]);
  drawFrame();
}

function drawBox() {
  byId("order").disabled = Boolean(off);
  byId("send").disabled = Boolean(off) || isBusy();
  write("order-note", off || refusal);
}

async function giveOrder(order) {
  byId("send").disabled = true;
  refusal = await fetch(ordersAddress(), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ order }),
    signal: AbortSignal.timeout(10_000),
  })
    .then(async (response) => (await response.json()).error ?? "")
    .catch(() => "The order did not reach the page's server.");
  write("order-note", refusal);
  wake();
}

function take(news) {
  const same = news.id === episode?.id;
  if (same && !isBusy()) return;
  if (!same) [shownStep, paused] = [0, false];
  episode = { ...news, frames: [...(same ? episode.frames : []), ...news.frames] };
  drawEpisode();
}

/** Ends the wait for the next look at the server. */
let wake = () => {};

async function followOrders() {
  for (;;) {
    const woken = new Promise((resolve) => { wake = resolve; });
    const has = episode ? { id: episode.id, frames: episode.frames.length } : {};
    const answer = await fetch(ordersAddress(has), { signal: AbortSignal.timeout(60_000) })
      .then((response) => response.json())
      .catch(() => ({ off: GONE }));
    off = answer.off ?? "";
    if (answer.episode) take(answer.episode);
    else if (isBusy() && off) drawFrame();
    else if (isBusy()) take({ ...episode, frames: [], outcome: "failed", error: "Broken off" });
    drawBox();
    const pause = isBusy() && !off ? BUSY_REFRESH_MS : REFRESH_MS;
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
  }
}

byId("order-form").addEventListener("submit", (event) => {
  event.preventDefault();
  giveOrder(byId("order").value);
});
byId("known").addEventListener("click", ({ target }) => {
  if (target.matches("button")) giveOrder(target.textContent);
});
byId("position").addEventListener("input", ({ target }) => {
  [shownStep, paused] = [target.valueAsNumber, target.valueAsNumber < lastStep()];
  drawFrame();
});
byId("replay").addEventListener("click", () => {
  [shownStep, paused] = shownStep === lastStep() ? [0, false] : [shownStep, !paused];
  drawFrame();
});
setInterval(() => {
  if (!episode || paused || shownStep === lastStep()) return;
  shownStep++;
  drawFrame();
}, FRAME_MS);
followOrders();
