// The address names the post at the top of the window, so that Back and a reload return to it.

const SETTLED_MS = 300;

// Returns false if the room should open at its end.
export function restorePlace(scroller) {
  const asked = new URLSearchParams(location.search);
  const [marked, top] = ["at", "top"].map(
    (name) => asked.get(name) && scroller.querySelector(`.said[id^="said-${CSS.escape(asked.get(name))}"]`),
  );
  if (marked) marked.ariaCurrent = "true";
  const post = top || marked;
  if (post) scroller.scrollTop += offset(scroller, post) - (top ? (history.state?.offset ?? 0) : scroller.clientHeight / 4);
  return Boolean(post);
}

export function keepPlace(scroller, isAtTheEnd) {
  let timer;
  function save() {
    clearTimeout(timer);
    const address = new URL(location);
    const post = [...scroller.querySelectorAll(".said")].find((each) => offset(scroller, each) + each.offsetHeight > 0);
    if (!post || isAtTheEnd()) address.search = "";
    else address.searchParams.set("top", post.id.replace("said-", ""));
    history.replaceState({ offset: post && offset(scroller, post) }, "", address);
  }
  scroller.addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(save, SETTLED_MS);
  });
  document.addEventListener("click", ({ target }) => target.closest("a") && save());
}

const offset = (scroller, post) => post.getBoundingClientRect().top - scroller.getBoundingClientRect().top;
