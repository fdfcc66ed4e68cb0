// Results are shown in the browser's time zone, so the query's dates are read in it too.

const field = document.querySelector("[name=timezone]");
field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
const address = new URL(location);
address.searchParams.set("timezone", field.value);
history.replaceState(null, "", address);
