// The keyboard. The server renders every page; a key only works a control that is on it.

import { prepareRating, pressInRating } from "./rating.js";

const tab = document.body.dataset.tab;
let sending = false;

function press(event) {
  const { key, target } = event;
  const typing = target.matches("input:not([type=radio]), select");
  if (key === "Escape") {
    target.blur();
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
    const action = button?.getAttribute("formaction") ?? form.action;
    const response = await fetch(action, { method: "POST", body, headers: { "X-Ckbc-Tab": tab } });
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    const place = "stay" in form.dataset && response.ok ? scrollY : 0;
    document.title = next.title;
    document.body = next.body;
    if (response.ok) history.replaceState(null, "", response.url);
    scrollTo(0, place);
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

// The second half of a double click lands on the next page, which nobody has read.
document.addEventListener(
  "click",
  (event) => {
    if ((event.detail > 1 || sending) && event.target.closest("button, a")) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

// A link or a reload cannot send a header, so a brief cookie tells the next page which tab this is.
addEventListener("beforeunload", () => {
  if (tab) document.cookie = `ckbc_tab=${tab}; max-age=5; path=/; samesite=strict`;
});

// So that others are shown the candidate at once.
addEventListener("pagehide", () => {
  const address = document.querySelector("[data-on-leaving]")?.dataset.onLeaving;
  if (address) navigator.sendBeacon(address);
});

function prepareEdit(edit) {
  const form = edit.closest("form");
  form.querySelector("[aria-controls=edit]").addEventListener("click", () => {
    edit.hidden = false;
    form.elements.object.focus();
    form.elements.object.select();
  });
  for (const button of form.querySelectorAll("[data-drops-edit]")) {
    button.addEventListener("click", () => {
      form.reset();
      edit.hidden = true;
    });
  }
  // An undone edit comes back open, but without the focus, so that U can be pressed again.
  for (const field of edit.querySelectorAll("[data-undone]")) {
    field.value = field.dataset.undone;
    edit.hidden = false;
  }
}

function prepare() {
  const edit = document.getElementById("edit");
  if (edit) prepareEdit(edit);
  document.querySelector("[autofocus]")?.focus();
  prepareRating();
}

prepare();
