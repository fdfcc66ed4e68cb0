// A reply's recipients and the message that it answers change together, and never under a draft.

const form = document.getElementById("reply");
const { reply_to: answered, to, about, body } = form.elements;
let isChosen = false;

function answer({ dataset }) {
  answered.value = dataset.answers;
  to.value = to.defaultValue = dataset.to;
  about.value = about.defaultValue = dataset.about;
}

function followLast() {
  if (!isChosen && !form.matches("[data-drafted]")) answer(document.getElementById("usual-reply"));
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-answers]")) return;
  answer(target);
  isChosen = true;
  to.dispatchEvent(new Event("input", { bubbles: true }));
  body.focus();
});
form.addEventListener("relayd:draft", () => {
  isChosen &&= form.matches("[data-drafted]");
  followLast();
});
document.addEventListener("relayd:fragments", followLast);

// After Back or a reload, the browser restores the place.
if (performance.getEntriesByType("navigation")[0].type === "navigate") {
  const { opensAt } = document.querySelector("[data-opens-at]").dataset;
  const letter = opensAt === "end" ? [...document.querySelectorAll(".letter")].at(-1) : document.getElementById(`letter-${opensAt}`);
  letter?.scrollIntoView();
}
