// Forms post without leaving the page. What comes of it shows in the form's <output>, or a toast.

import { connect } from "./live.js";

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
export async function post(address, fields, onRemark = () => {}) {
  try {
    const response = await fetch(address, { method: "POST", body: new URLSearchParams(fields) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk; !(chunk = await reader.read()).done; ) {
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      lines.forEach((line) => onRemark(JSON.parse(line).remark));
    }
    const ending = JSON.parse(rest);
    return ending.detail ? { error: `${ending.detail} ${ending.next_step}` } : ending;
  } catch {
    return { error: "The node did not answer, so the outcome is unknown." };
  }
}

async function submit(form, submitter) {
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fields = new FormData(form, submitter);
  const place = form.querySelector("output") ?? toast;
  const texts = [...form.querySelectorAll("textarea, input[type=text]")].map((each) => [each, each.value]);
  form.ariaBusy = "true";
  say("", "", place);
  const done = await post(form.getAttribute("action"), fields, (remark) => say(remark, "warn", place));
  form.ariaBusy = null;
  if (done.error) return say(done.error, "bad", place);
  if (done.go) return location.assign(done.go);
  for (const [field, sent] of texts) if (field.value === sent) field.value = field.defaultValue;
  say(done.say, "", place);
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
  const sends = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (sends && event.target.matches("textarea[data-enter-sends]")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});
