import "./files.js";
import { say } from "./forms.js";
import { connect } from "./live.js";
import { localise } from "./morph.js";

const closeMenus = (except) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
};

document.addEventListener("click", async ({ target }) => {
  closeMenus(target);
  const copied = target.closest("[data-copy]")?.dataset.copy;
  const place = target.closest("dialog")?.querySelector("output"); // a dialog dims the toast
  if (copied) navigator.clipboard.writeText(copied).then(() => say("Copied.", "", place), () => say(copied));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus(null);
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

localise(document);
// Not before the page's own modules have run, or they could miss an event.
document.addEventListener("DOMContentLoaded", connect);
