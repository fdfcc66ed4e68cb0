// Live peek. The forms keep the agent that the page first showed, whoever comes after it.

import { post, say } from "./forms.js";

const TURN_MS = 2000;
const MOST_SKIPPED = 4;
const seat = () => document.getElementById("seat").dataset;
const shown = seat().agent;
const form = document.getElementById("peek");
const screen = document.getElementById("screen");
const [note, again] = form?.querySelectorAll("output, button") ?? [];
let busy = false;
let due = true; // whether the next peek may go without a click
let asksPerson = false;
// A still screen is asked for less often, which spares the audit log.
let toSkip = 0;
let skipped = 0;
let wasAway = !seat().reachable;

async function peek() {
  if (busy || !due || document.hidden) return;
  busy = again.hidden = true;
  skipped = 0;
  let waited = false;
  const done = await post(form.getAttribute("action"), new FormData(form), (remark) => {
    waited = asksPerson = true;
    say(remark, "warn", note);
  });
  busy = false;
  due = !done.error && !waited;
  if (due) asksPerson = false;
  again.hidden = due;
  screen.classList.toggle("stale", Boolean(done.error));
  if (done.error) return say(done.error, "", note);
  const atEnd = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 4;
  const still = screen.textContent === done.data;
  toSkip = still ? Math.min(toSkip + 1, MOST_SKIPPED) : 0;
  if (!still) screen.textContent = done.data;
  screen.hidden = false;
  if (atEnd) screen.scrollTop = screen.scrollHeight;
  const words = due ? "Live" : `As at ${new Date().toLocaleTimeString()}. Each peek needs approval.`;
  if (note.textContent !== words) say(words, "", note);
}

function resume() {
  due = true;
  peek();
}

document.addEventListener("relayd:fragments", () => {
  const { agent, reachable } = seat();
  document.getElementById("succeeded").hidden = !agent || agent === shown;
  if (form && wasAway && reachable && agent === shown && !asksPerson) resume();
  wasAway = !reachable;
});

document.addEventListener("relayd:lost", () => (wasAway = true));
document.addEventListener("relayd:done", () => (toSkip = 0));

if (form) {
  again.addEventListener("click", resume);
  setInterval(() => skipped++ >= toSkip && peek(), TURN_MS);
  peek();
}
