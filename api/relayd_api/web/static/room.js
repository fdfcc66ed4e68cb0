import { post } from "./forms.js";
import { morph, parse } from "./morph.js";
import { keepPlace, restorePlace } from "./room-place.js";

const SAYS_TYPING_MS = 2000;
const NEAR_THE_END_PX = 80;
const ids = ["scroller", "posts", "earlier", "later", "newer", "composer"];
const [scroller, posts, earlier, later, newer, composer] = ids.map((id) => document.getElementById(id));

// A post that came late is shown where it arrived, and is also among the earlier ones.
const unseen = (html) => [...parse(html).children].filter((each) => !document.getElementById(each.id));
const below = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
const toTheEnd = () => (scroller.scrollTop = scroller.scrollHeight);
const isAtTheEnd = () => later.hidden && below() < NEAR_THE_END_PX;

document.addEventListener("relayd:posts", ({ detail }) => {
  const following = isAtTheEnd();
  posts.append(...unseen(detail));
  if (following) toTheEnd();
  newer.hidden = following;
});

document.addEventListener("relayd:changed", ({ detail }) => {
  for (const fresh of [...parse(detail).children]) {
    const old = document.getElementById(fresh.id);
    if (!old) continue;
    old.className = fresh.className;
    morph(old, fresh);
  }
});

function showMentions() {
  const following = isAtTheEnd();
  const unread = document.getElementById("mentions")?.dataset.unread ?? "";
  const stale = [...posts.querySelectorAll("[data-mention]")].filter(
    (each) => each.hidden === unread.includes(each.dataset.mention),
  );
  for (const each of stale) each.hidden = !each.hidden;
  if (stale.length && following) toTheEnd();
}

document.addEventListener("relayd:fragments", showMentions);

later.addEventListener("relayd:done", ({ detail: { html, first } }) => {
  // A post that is already below the gap moves up to its place.
  later.before(...[...parse(html).children].map((each) => document.getElementById(each.id) ?? each));
  later.elements.first.value = first;
  later.hidden = !first;
  if (!first) scroller.focus({ preventScroll: true });
  showMentions();
});

earlier.addEventListener("relayd:done", ({ detail: { html, before } }) => {
  const kept = below();
  posts.prepend(...unseen(html));
  showMentions();
  earlier.elements.before.value = before;
  earlier.hidden = !before;
  if (!before) scroller.focus({ preventScroll: true });
  scroller.scrollTop += below() - kept;
});

scroller.addEventListener("scroll", () => (newer.hidden ||= below() < NEAR_THE_END_PX));
newer.addEventListener("click", toTheEnd);
composer.addEventListener("relayd:done", toTheEnd);

let saidAt = -Infinity;
composer.addEventListener("input", () => {
  if (performance.now() - saidAt < SAYS_TYPING_MS || document.body.dataset.live !== "on") return;
  saidAt = performance.now();
  post(composer.dataset.typing, {});
});

// The end stays in view when the composer grows, or a phone's keyboard opens.
let height = scroller.clientHeight;
new ResizeObserver(() => {
  const lost = height - scroller.clientHeight;
  if (lost && below() < NEAR_THE_END_PX + Math.max(0, lost)) toTheEnd();
  height = scroller.clientHeight;
}).observe(scroller);
document.addEventListener("relayd:previews-grew", ({ detail }) => {
  if (later.hidden && below() < NEAR_THE_END_PX + detail) toTheEnd();
});

// The launch form is taller than a small window.
const launched = document.querySelector("#launch output");
new MutationObserver(() => launched.scrollIntoView({ block: "nearest" })).observe(launched, { childList: true });

showMentions();
if (!restorePlace(scroller)) toTheEnd();
keepPlace(scroller, isAtTheEnd);
