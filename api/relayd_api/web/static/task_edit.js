// A save that has a warning stays on the page, so the next one is compared with what it stored.

document.addEventListener("relayd:done", ({ target, detail }) => {
  if (detail && target.elements.before) target.elements.before.value = detail;
});
