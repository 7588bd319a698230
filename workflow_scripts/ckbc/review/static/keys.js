// The keyboard. The server renders every page; a key only works a control that is on it.

import { prepareRating, pressInRating } from "./rating.js";

let sending = false;

function press(event) {
  const { key, target } = event;
  const typing = target.matches("input:not([type=radio]), select");
  if (key === "Escape") {
    target.blur();
    document.getElementById("edit")?.setAttribute("hidden", "");
    document.querySelector("[data-key=escape]")?.click();
  } else if (key === "Enter" && target.matches("select")) {
    target.form.requestSubmit();
  } else if (typing) {
    return;
  } else if (event.repeat || sending) {
    // A key that is held down, or pressed early, must not decide on what nobody has read.
    if (!["Enter", " "].includes(key)) return;
  } else if (!pressInRating(key)) {
    const control = document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
    if (!control) return;
    if (control.matches("input, select")) control.focus();
    else control.click();
  }
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey || event.altKey)) press(event);
});

// Fetching the next page and swapping it in takes a fraction of the time of loading it.
async function send(form, button) {
  sending = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    const body = new URLSearchParams(new FormData(form, button));
    const response = await fetch(form.action, { method: "POST", body });
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = next.title;
    document.body = next.body;
    if (response.ok) history.replaceState(null, "", response.url);
    scrollTo(0, 0);
    prepare();
  } catch {
    document.getElementById("unreachable").hidden = false;
  } finally {
    sending = false;
    document.body.removeAttribute("aria-busy");
  }
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  if (!sending) send(event.target, event.submitter);
});

function prepare() {
  document.querySelector("[aria-controls=edit]")?.addEventListener("click", () => {
    document.getElementById("edit").hidden = false;
    const field = document.querySelector("#edit [data-start]");
    field.focus();
    field.select();
  });
  document.querySelector("[autofocus]")?.focus();
  prepareRating();
}

prepare();
