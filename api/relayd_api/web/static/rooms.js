// The list marks rooms with posts that this browser has not shown. The node keeps no record of that.

function mark() {
  for (const link of document.querySelectorAll("[data-last-post]")) {
    const [place, last] = [`seen:${link.id}`, link.dataset.lastPost];
    if (link.ariaCurrent && !document.hidden) localStorage.setItem(place, last);
    link.querySelector(".new-posts").hidden = last === "0" || last === localStorage.getItem(place);
  }
}

document.addEventListener("relayd:fragments", mark);
addEventListener("storage", mark);
mark();
