import "./composer.js";
import { post } from "./forms.js";
import { parse } from "./morph.js";

const SAYS_TYPING_MS = 2000;
const NEAR_THE_END_PX = 80;
const [scroller, posts, earlier, newer, composer] = ["scroller", "posts", "earlier", "newer", "composer"].map((id) =>
  document.getElementById(id),
);

// A post that came late is shown where it arrived, and is also among the earlier ones.
const unseen = (html) => [...parse(html).children].filter((each) => !document.getElementById(each.id));
const below = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
const toTheEnd = () => (scroller.scrollTop = scroller.scrollHeight);

document.addEventListener("relayd:posts", ({ detail }) => {
  const following = below() < NEAR_THE_END_PX;
  posts.append(...unseen(detail));
  if (following) toTheEnd();
  newer.hidden = following;
});

earlier.addEventListener("relayd:done", ({ detail: { html, before } }) => {
  const kept = below();
  posts.prepend(...unseen(html));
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
let height = 0;
new ResizeObserver(() => {
  if (below() < NEAR_THE_END_PX + Math.max(0, height - scroller.clientHeight)) toTheEnd();
  height = scroller.clientHeight;
}).observe(scroller);

toTheEnd();
