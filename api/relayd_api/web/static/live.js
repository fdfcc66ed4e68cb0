// The tab's one stream. A browser allows six connections for all tabs, so only a few visible ones
// keep theirs open. The others open it for a moment at a time, and a hidden one only for its title.

import { morph, parse } from "./morph.js";

const RETRY_MS = 1000;
const SILENCE_MS = 25000; // the node speaks at least every ten seconds
const STEADY_MS = 600;
const KEPT_OPEN = 3;
const BRIEF_MS = 300;
const TURN_MS = 1500;
const HIDDEN_TURN_MS = 4000;
const banner = document.getElementById("connection");
let source, timer, lostAt, release, leaving;
let turn = 0;
let resume = document.getElementById("main").dataset.resume;

function close() {
  source?.close();
  clearTimeout(timer);
  clearTimeout(leaving);
  release?.();
  release = leaving = null;
  turn++;
}

// Resolves to a function that gives the lock back, or to nothing if other tabs hold them all.
async function takeLock() {
  for (let number = 0; number < KEPT_OPEN; number++) {
    const giveBack = await new Promise((resolve) =>
      navigator.locks.request(`stream-${number}`, { ifAvailable: true }, (lock) => (lock ? new Promise(resolve) : resolve())),
    );
    if (giveBack) return giveBack;
  }
}

function rest() {
  close();
  timer = setTimeout(connect, document.hidden ? HIDDEN_TURN_MS : TURN_MS);
}

// Start again from the page's present address.
export async function connect() {
  close();
  const mine = turn;
  const giveBack = document.hidden ? null : await takeLock();
  if (mine !== turn) return giveBack?.();
  release = giveBack;
  const address = new URL(document.hidden ? "/live/title" : `/live${location.pathname}${location.search}`, location);
  if (resume) address.searchParams.set("resume", resume);
  source = new EventSource(address);
  source.onmessage = (message) => take(JSON.parse(message.data));
  // A browser gives up only on a refusal, and the page itself will say why.
  source.onerror = () => (source.readyState === EventSource.CLOSED ? location.reload() : lose());
  timer = setTimeout(lose, SILENCE_MS);
}

function lose(why = "The connection to the node is lost.", retry = RETRY_MS) {
  close();
  lostAt ??= new Date().toLocaleTimeString();
  const words = `${why} This is how things stood at ${lostAt}. Trying again…`;
  if (banner.textContent !== words) banner.textContent = words;
  banner.hidden = false;
  document.body.dataset.live = "lost";
  document.dispatchEvent(new CustomEvent("relayd:lost"));
  timer = setTimeout(connect, retry);
}

function take({ name, data, id }) {
  if (name === "failed") return lose(data, 5 * RETRY_MS);
  if (name === "logged-out") {
    close();
    return location.reload();
  }
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE_MS);
  if (name === "fragments") show(data);
  if (document.hidden) return rest();
  if (!release && name === "fragments") leaving ??= setTimeout(rest, BRIEF_MS);
  resume = id ?? resume;
  document.dispatchEvent(new CustomEvent(`relayd:${name}`, { detail: data }));
}

// A card that has gone keeps its form, and nothing else, while something is typed there.
function withDrafts(holder, fresh) {
  for (const form of holder.querySelectorAll("form[data-if-gone][data-drafted]:not([aria-busy])")) {
    const card = form.parentElement;
    if (fresh.getElementById(card.id)) continue;
    const kept = card.cloneNode(false);
    kept.append(Object.assign(document.createElement("p"), { textContent: form.dataset.ifGone }), form.cloneNode(true));
    fresh.getElementById(card.parentElement.id).append(kept);
  }
  return fresh;
}

function show(fragments) {
  const steady = [...document.querySelectorAll("[data-steady]")];
  const before = new Map(steady.map((each) => [each, each.getBoundingClientRect().top]));
  for (const [name, html] of Object.entries(fragments)) {
    const holder = document.getElementById(`live-${name}`);
    if (holder) morph(holder, withDrafts(holder, parse(html)));
  }
  banner.hidden = true;
  lostAt = null;
  document.body.dataset.live = "on";
  // A button that has just moved under the pointer must not take a click meant for another.
  for (const each of document.querySelectorAll("[data-steady]")) {
    if (before.get(each) !== each.getBoundingClientRect().top) {
      each.animate({ pointerEvents: ["none", "none"], opacity: [0.4, 1] }, STEADY_MS);
    }
  }
  // A subject that is erased must leave the tab's title too.
  const heading = document.querySelector("[data-title]");
  if (heading) document.title = [heading.textContent, ...document.title.split(" · ").slice(-2)].join(" · ");
  const needs = Number(document.querySelector("[data-needs]").dataset.needs);
  document.title = document.title.replace(/^(\(\d+\) )?/, needs ? `(${needs}) ` : "");
}

// A page that was opened with no team in its address keeps the one that it shows.
const { address } = document.getElementById("main").dataset;
if (address) history.replaceState(history.state, "", address + location.search + location.hash);

document.addEventListener("visibilitychange", connect);
addEventListener("pagehide", close);
addEventListener("pageshow", (event) => event.persisted && connect());
