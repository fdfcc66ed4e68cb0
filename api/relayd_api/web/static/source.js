// A Markdown text's Source button shows what was written, in a dialog that no redrawing touches.

const dialog = document.querySelector("dialog.source");

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".show-source")) return;
  dialog.querySelector("pre").textContent = target.value;
  dialog.querySelector("[data-copy]").dataset.copy = target.value;
  dialog.querySelector("output").replaceChildren();
  dialog.showModal();
});
