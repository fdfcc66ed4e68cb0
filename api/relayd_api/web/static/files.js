// Files are attached by drop, paste or picker, and previewed once they scroll into view.

import { save } from "./drafts.js";
import { say } from "./forms.js";

const POLL_MS = 1500;
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const pickerOf = (target) => target.closest?.("form")?.querySelector("[data-uploads]");
// Each line of the field is an upload's id, a space and its name.
const linesOf = (form) => form.elements.attach.value.split("\n").filter(Boolean);

function row(name, remove, ...more) {
  const item = make("li");
  const button = make("button", { type: "button", className: "small plain", textContent: "Remove", onclick: remove });
  button.ariaLabel = `Remove ${name}`;
  item.append(make("span", { textContent: name }), ...more, button);
  return item;
}

function setLines(form, lines) {
  form.elements.attach.value = [...new Set(lines)].join("\n");
  save(form);
  draw(form);
}

function draw(form) {
  const lines = linesOf(form);
  const without = (line) => () => setLines(form, linesOf(form).filter((each) => each !== line));
  form.querySelector(".uploaded").replaceChildren(...lines.map((line) => row(line.replace(/^\S+ /, ""), without(line))));
  // A file needs no words with it.
  const body = form.querySelector("[name=body]:is([required], [data-required])");
  if (body) body.required = !body.toggleAttribute("data-required", lines.length > 0);
}

function upload(picker, file) {
  const form = picker.closest("form");
  const fail = (why) => say(`${file.name} was not attached. ${why}`, "bad", form.querySelector("output") ?? undefined);
  const { uploads, mostBytes, mostFiles } = picker.dataset;
  if (file.size > mostBytes) return fail(`The limit is ${mostBytes / 2 ** 30} GiB. Compress it, or split it.`);
  if (picker.querySelectorAll("li").length >= mostFiles) return fail(`The limit is ${mostFiles} files. Put them in one archive.`);
  // Only XMLHttpRequest tells how much has been sent.
  const request = new XMLHttpRequest();
  const progress = make("progress", { max: file.size || 1, value: 0, ariaLabel: `Uploading ${file.name}` });
  const item = row(file.name, () => request.abort(), progress);
  picker.querySelector(".uploading").append(item);
  request.upload.onprogress = ({ loaded }) => (progress.value = loaded);
  request.onloadend = () => item.remove();
  request.onerror = () => fail("It is a folder or cannot be read, or the node did not answer.");
  request.onload = () => {
    const { id, name, detail = "The node did not answer.", next_step = "" } = request.response ?? {};
    id ? setLines(form, [...linesOf(form), `${id} ${name}`]) : fail(`${detail} ${next_step}`);
  };
  request.open("POST", `${uploads}?${new URLSearchParams({ name: file.name })}`);
  request.responseType = "json";
  request.send(file);
}

function take(event, picker, files) {
  if (!picker || !files.length) return;
  event.preventDefault();
  for (const file of files) upload(picker, file);
}

// A file that misses the form must not replace the page.
const dropTarget = (event) => pickerOf(event.target) ?? document.querySelector("[data-uploads]");
document.addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files") && dropTarget(event)) event.preventDefault();
});
document.addEventListener("drop", (event) => take(event, dropTarget(event), event.dataTransfer.files));
document.addEventListener("paste", (event) => {
  // An office program copies its text with a picture of it.
  const { types, files } = event.clipboardData;
  if (!(types.includes("text/plain") && types.includes("text/html"))) take(event, pickerOf(event.target), files);
});
document.addEventListener("change", (event) => {
  if (!event.target.matches("[data-uploads] [type=file]")) return;
  take(event, pickerOf(event.target), event.target.files);
  event.target.value = "";
});
document.addEventListener("relayd:draft", ({ target }) => pickerOf(target) && draw(target));
for (const picker of document.querySelectorAll("[data-uploads]")) draw(picker.closest("form"));

const inView = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) target.load();
});

const growing = new ResizeObserver((entries) => {
  let detail = 0;
  for (const { target, contentRect } of entries) {
    detail += contentRect.height - (target.height ?? contentRect.height);
    target.height = contentRect.height;
  }
  if (detail > 0) document.dispatchEvent(new CustomEvent("relayd:previews-grew", { detail }));
});

class FilePreview extends HTMLElement {
  static observedAttributes = ["src"];

  attributeChangedCallback() {
    inView.observe(this);
  }

  disconnectedCallback() {
    growing.unobserve(this);
  }

  connectedCallback() {
    growing.observe(this);
    this.onclick = ({ target }) => target.matches("button") && this.load("POST");
  }

  async load(method = "GET") {
    inView.unobserve(this);
    const response = await fetch(this.getAttribute("src"), { method }).catch(() => null);
    const html = response?.ok ? await response.text() : null;
    if (html !== null && html !== this.shown) this.innerHTML = this.shown = html;
    const isPending = !response || response.status >= 500 || this.querySelector("[data-pending]");
    if (isPending) setTimeout(() => this.isConnected && inView.observe(this), POLL_MS);
  }
}

customElements.define("file-preview", FilePreview);
