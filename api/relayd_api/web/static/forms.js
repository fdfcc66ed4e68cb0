// Forms post without leaving the page. What comes of it shows in the form's <output>, or a toast.

import { beginSending, forgetDrafts, keyOf } from "./drafts.js";
import { connect } from "./live.js";
import { ask, ending, pause } from "./requests.js";

const toast = document.getElementById("toast");
let fading;

export function say(text, tone = "", place = toast) {
  const parts = text.split("`").map((part, index) =>
    index % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part,
  );
  place.replaceChildren(...parts);
  place.dataset.tone = tone;
  if (place !== toast) return;
  clearTimeout(fading);
  if (tone !== "warn") fading = setTimeout(() => toast.replaceChildren(), tone === "bad" ? 12000 : 4000);
}

// Resolves to the action's `Done`, or to `{error}`. It never asks twice.
export async function post(address, fields, onRemark = () => {}, key = "") {
  const done = await ending(await ask(address, new URLSearchParams(fields), key), onRemark);
  return done ?? { error: `The node did not answer, so the outcome is unknown.${key && " It is safe to try again."}` };
}

// Shows a result, and keeps it true until its outcome is known or its place says something else.
async function settle(done, place) {
  say(done.say, done.follow ? "warn" : "", place);
  for (let turn = 0, shown = place.firstChild, words = done.say; done.follow; turn++) {
    await pause(turn);
    done = (await ask(done.follow)) ?? done;
    // The toast is shared, so an outcome takes it back. A form's own place belongs to its last action.
    if (place !== toast && place.firstChild !== shown) return;
    if (done.follow && words.includes(done.say)) continue;
    words = done.error ?? done.say;
    say(words, done.error || done.failed ? "bad" : done.follow ? "warn" : "", place);
    shown = place.firstChild;
  }
}

async function submit(form, submitter) {
  if (form.ariaBusy) return;
  const place = form.querySelector("output") ?? toast;
  const blank = [...form.querySelectorAll("[required]")].find((each) => !each.value.trim());
  if (blank && !submitter?.formNoValidate) {
    blank.focus();
    return say("That is blank. Write something first.", "bad", place);
  }
  if (form.querySelector(".uploading li")) return say("A file is still uploading. Send when it has finished.", "warn", place);
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return;
  const [fields, key] = [new FormData(form, submitter), keyOf(form)];
  if (fields.has("key")) fields.set("key", key);
  const endSending = beginSending(form);
  form.ariaBusy = "true";
  say("", "", place);
  const done = await post(form.getAttribute("action"), fields, (remark) => say(remark, "warn", place), key);
  form.ariaBusy = null;
  endSending(done);
  if (form.matches("[action^='/logout']")) forgetDrafts();
  if (done.error) return say(done.error, "bad", place);
  if (done.go) return location.assign(done.go);
  settle(done, place);
  form.dispatchEvent(new CustomEvent("relayd:done", { detail: done.data, bubbles: true }));
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}`);
  connect();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" && !form.matches("[data-filter]")) return;
  event.preventDefault();
  form.method === "post" ? submit(form, event.submitter) : filter(form);
});

let typing;
document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[data-filter]")) return;
  clearTimeout(typing);
  typing = setTimeout(filter, 150, form);
});

document.addEventListener("keydown", (event) => {
  // Safari ends a composition before the Enter that confirms it, which only its code gives away.
  const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== 229;
  if (sends && event.target.matches("textarea[data-enter-sends]")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});
