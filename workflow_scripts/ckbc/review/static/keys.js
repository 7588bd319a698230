// The keyboard. The server renders every page; a key only works a control that is on it.

import { prepareEdit, wouldLoseEdit } from "./editing.js";
import { isBusy, isEarly, startNavigation } from "./navigation.js";
import { prepareRating, pressInRating } from "./rating.js";
import { prepareTable, pressInTable } from "./table.js";

function press(event) {
  const { key, target } = event;
  const typing = target.matches("input:not([type=radio]), select");
  if (key === "Escape") {
    if (event.repeat || pressInRating(key)) return;
    target.blur();
    document.querySelector("[data-key=escape]")?.click();
  } else if (key === "Enter" && target.matches("select")) {
    target.form.requestSubmit();
  } else if (typing) {
    return;
  } else if (!isBusy() && pressInTable(key)) {
    // It moved the focus, which a key that is held down may go on doing.
  } else if (event.repeat || isBusy()) {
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

// Keys end in a click too. The second half of a double click lands on the next page.
document.addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("button, a");
    if (!control) return;
    const early = control.matches("[data-decides]") ? isEarly() : isBusy();
    if (event.detail > 1 || early || wouldLoseEdit(control)) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

startNavigation(() => {
  prepareTable();
  prepareEdit();
  document.querySelector("[autofocus]")?.focus();
  prepareRating();
});
