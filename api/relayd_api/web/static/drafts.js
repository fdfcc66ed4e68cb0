// The browser keeps what is typed into any form, with the key that makes the node act on it once.

const KEPT_MS = 30 * 86400_000;
const keys = new WeakMap();
const places = new WeakMap();
// While a form is on its way, this holds the text of each field that has been typed in again.
const setAside = new WeakMap();

const placeOf = (form) =>
  `draft:${form.getAttribute("action")}#${form.dataset.draft ?? form.closest("[id]")?.getAttribute("id")}`;
const isText = (field) => field.matches("textarea, input[type=text]");
const isTick = (field) => field.matches("[type=checkbox], [type=radio]");
const nameOf = (field) => (isTick(field) ? `${field.name}=${field.value}` : field.name);
const read = (field) => (isTick(field) ? field.checked : field.value);
const write = (field, value) => (field[isTick(field) ? "checked" : "value"] = value);
const fieldsOf = (form) =>
  [...form.elements].filter((each) => each.matches("[name]:not(button, [type=hidden]), [data-keep]"));

function initial(field) {
  if (field.name === "attach") return "";
  if (field.options) return ([...field.options].find((each) => each.defaultSelected) ?? field.options[0])?.value ?? "";
  return isTick(field) ? field.defaultChecked : field.defaultValue;
}

const isChanged = (field) => read(field) !== initial(field);

function whole(field) {
  if (!setAside.has(field)) return read(field);
  return [setAside.get(field), field.value].filter(Boolean).join(field.matches("textarea") ? "\n" : " ");
}

export function keyOf(form) {
  if (!keys.has(form)) keys.set(form, crypto.randomUUID());
  return keys.get(form);
}

export function save(form) {
  const fields = fieldsOf(form);
  const isWritten = (field) => (isText(field) || field.name === "attach") && whole(field) !== initial(field);
  localStorage.removeItem(placeOf(form));
  if (!form.toggleAttribute("data-drafted", fields.some(isWritten))) return;
  // A message keeps the recipients that it was written for. An edit keeps only what it changes.
  const kept = fields.filter((each) => form.matches("[data-composer]") || whole(each) !== initial(each));
  const values = Object.fromEntries(kept.map((each) => [nameOf(each), whole(each)]));
  try {
    localStorage.setItem(placeOf(form), JSON.stringify({ key: keyOf(form), values, at: Date.now() }));
  } catch {
    // The browser's storage is full. The text stays in the form, and can still be sent.
  }
}

function restore(form) {
  const draft = JSON.parse(localStorage.getItem(placeOf(form)));
  places.set(form, placeOf(form));
  keys.set(form, draft?.key ?? crypto.randomUUID());
  form.toggleAttribute("data-drafted", Boolean(draft));
  for (const field of fieldsOf(form)) {
    const value = draft?.values[nameOf(field)] ?? initial(field);
    if (value !== read(field)) write(field, value);
    if (isText(field) && isChanged(field)) field.closest("details:not(.menu)")?.setAttribute("open", "");
  }
  form.dispatchEvent(new CustomEvent("relayd:draft", { bubbles: true }));
}

// Returns the function to call with the outcome.
export function beginSending(form) {
  const sent = new Map(fieldsOf(form).map((field) => [field, read(field)]));
  function startNext({ target }) {
    if (!sent.has(target) || !isText(target) || initial(target) || setAside.has(target)) return;
    setAside.set(target, target.value);
    target.value = "";
  }
  form.addEventListener("beforeinput", startNext);
  save(form);
  return ({ error, isKeySpent }) => {
    form.removeEventListener("beforeinput", startNext);
    // A message that was begun meanwhile goes to the same recipients.
    const hasNext = form.matches("[data-composer]") && form.elements.body.value !== sent.get(form.elements.body);
    for (const [field, value] of sent) {
      if (error) write(field, whole(field));
      else if (field.name === "attach") field.value = field.value.split("\n").filter((line) => !value.includes(line)).join("\n");
      else if (form.matches("[data-edit]")) adopt(field, value);
      else if ((!hasNext || isTick(field)) && !setAside.has(field) && read(field) === value) write(field, initial(field));
      setAside.delete(field);
    }
    if (!error || isKeySpent) keys.delete(form);
    save(form);
    form.dispatchEvent(new CustomEvent("relayd:draft", { bubbles: true }));
  };
}

function adopt(field, value) {
  if (field.options) for (const each of field.options) each.defaultSelected = each.value === value;
  else field[isTick(field) ? "defaultChecked" : "defaultValue"] = value;
}

export function forgetDrafts(before = Infinity) {
  for (const [place, draft] of Object.entries(localStorage)) {
    if (place.startsWith("draft:") && JSON.parse(draft).at < before) localStorage.removeItem(place);
  }
}

const postForms = () => [...document.querySelectorAll("form[method=post]")];

// The draft of a replacement holds the text that it was to replace.
function forgetErased() {
  for (const { dataset } of document.querySelectorAll("[data-erased]")) {
    for (const place of Object.keys(localStorage)) {
      if (place.includes(`/${dataset.erased}/replace#`)) localStorage.removeItem(place);
    }
  }
}

function restoreNew() {
  forgetErased();
  for (const form of postForms()) {
    if (places.get(form) === placeOf(form)) continue;
    if (places.has(form) || localStorage.getItem(placeOf(form))) restore(form);
    else places.set(form, placeOf(form));
  }
}

document.addEventListener("input", ({ target: { form } }) => form?.matches("[method=post]") && save(form));
// Another tab has changed or sent the same draft.
addEventListener("storage", ({ key }) => postForms().forEach((form) => placeOf(form) === key && !form.ariaBusy && restore(form)));
new MutationObserver(restoreNew).observe(document.body, { childList: true, subtree: true, attributeFilter: ["action", "data-erased"] });
forgetDrafts(Date.now() - KEPT_MS);
restoreNew();
