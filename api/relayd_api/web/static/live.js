// The tab's one stream. It closes while the tab is hidden, since a browser allows six connections.

import { morph, parse } from "./morph.js";

const RETRY_MS = 1000;
const SILENCE_MS = 25000; // the node speaks at least every ten seconds
const STEADY_MS = 600;
const banner = document.getElementById("connection");
let source, timer, lostAt;
let resume = document.getElementById("main").dataset.resume;

function close() {
  source?.close();
  clearTimeout(timer);
}

// Start again from the page's present address.
export function connect() {
  close();
  if (document.hidden) return;
  const address = new URL(`/live${location.pathname}${location.search}`, location);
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
  resume = id ?? resume;
  document.dispatchEvent(new CustomEvent(`relayd:${name}`, { detail: data }));
}

function show(fragments) {
  const steady = [...document.querySelectorAll("[data-steady]")];
  const before = new Map(steady.map((each) => [each, each.getBoundingClientRect().top]));
  for (const [name, html] of Object.entries(fragments)) {
    const holder = document.getElementById(`live-${name}`);
    if (holder) morph(holder, parse(html));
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
  const needs = Number(document.querySelector("[data-needs]").dataset.needs);
  document.title = document.title.replace(/^(\(\d+\) )?/, needs ? `(${needs}) ` : "");
}

document.addEventListener("visibilitychange", connect);
addEventListener("pagehide", close);
addEventListener("pageshow", (event) => event.persisted && connect());
