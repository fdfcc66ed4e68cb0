// Changing a fragment in place, so that focus, typed text, selection and scroll stay.

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  localise(template.content);
  return template.content;
}

export function localise(root) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const at = new Date(time.dateTime);
    const today = at.toDateString() === new Date().toDateString();
    time.textContent = at.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium" });
    time.title = time.dateTime;
  }
}

const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;

// An element with an id is only ever reused for that id.
export function morph(parent, wanted) {
  const spare = new Map();
  for (const old of parent.childNodes) {
    if (!spare.has(key(old))) spare.set(key(old), []);
    spare.get(key(old)).push(old);
  }
  const pairs = [...wanted.childNodes].map((fresh) => [fresh, spare.get(key(fresh))?.shift()]);
  for (const unused of spare.values()) unused.forEach((old) => old.remove());
  let next = parent.firstChild;
  for (const [fresh, old] of pairs) {
    // Moving an element loses its focus and scroll, so what stands before it moves instead.
    const stays = old instanceof Element && old.parentNode === parent;
    while (stays && next !== old && (next instanceof Text || old.contains(document.activeElement))) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? fresh, next);
    if (old && !old.isEqualNode(fresh)) update(old, fresh);
  }
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  const isServers = (name) => !["open", "aria-busy", "data-drafted"].includes(name);
  for (const name of old.getAttributeNames().filter(isServers)) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (isServers(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (!old.matches("output, textarea, file-preview, .picker")) morph(old, fresh);
}
