// A draft and its send key change together, so sending the same draft again posts it once.
// The tab keeps both through a reload.

function attach(form) {
  const { body, key } = form.elements;
  const place = `draft:${location.pathname}`;
  let sent = "";

  function renew() {
    key.value = crypto.randomUUID();
    sessionStorage.setItem(place, JSON.stringify([body.value, key.value]));
  }

  [body.value, key.value] = JSON.parse(sessionStorage.getItem(place)) ?? [body.value, crypto.randomUUID()];
  form.addEventListener("input", renew);
  form.addEventListener("submit", () => form.ariaBusy || (sent = body.value));
  form.addEventListener("relayd:done", () => {
    // What was typed while it was on its way starts the next one.
    if (body.value.startsWith(sent)) body.value = body.value.slice(sent.length);
    renew();
  });
  // Safari ends a composition before the Enter that confirms it, which only this code gives away.
  body.addEventListener("keydown", (event) => event.keyCode === 229 && event.stopPropagation());
}

document.querySelectorAll("[data-composer]").forEach(attach);
