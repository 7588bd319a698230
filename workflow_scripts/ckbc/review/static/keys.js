// The keyboard. The server renders every page; a key only works a control that is on it.

const questions = [...document.querySelectorAll("fieldset")];
let question = 0;
let sending = false;

function goToQuestion(number) {
  question = Math.max(0, Math.min(number, questions.length));
  const current = questions[question];
  const control = current?.querySelector(":checked") ?? current?.querySelector("input");
  (control ?? document.getElementById("save")).focus();
}

function answer(digit) {
  const choice = questions[question]?.querySelectorAll("input")[digit - 1];
  if (!choice) return;
  choice.checked = true;
  goToQuestion(question + 1);
}

function press(event) {
  const { key, target } = event;
  const typing = target.matches("input:not([type=radio]), select");
  if (key === "Escape") {
    target.blur();
    document.getElementById("edit")?.setAttribute("hidden", "");
  } else if (key === "Enter" && target.matches("select")) {
    target.form.requestSubmit();
  } else if (typing) {
    return;
  } else if (event.repeat || sending) {
    // A key that is held down, or pressed early, must not decide on what nobody has read.
    if (key !== "Enter") return;
  } else if (questions.length && /^[1-5]$/.test(key)) {
    answer(Number(key));
  } else if (questions.length && key === "Backspace") {
    goToQuestion(question - 1);
  } else {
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

function setSending(value) {
  sending = value;
  document.body.setAttribute("aria-busy", value);
}
document.addEventListener("submit", (event) => (sending ? event.preventDefault() : setSending(true)));
window.addEventListener("pageshow", () => setSending(false));

document.querySelector("[aria-controls=edit]")?.addEventListener("click", () => {
  document.getElementById("edit").hidden = false;
  const field = document.querySelector("#edit [data-start]");
  field.focus();
  field.select();
});

questions.forEach((fieldset, number) => fieldset.addEventListener("focusin", () => (question = number)));
if (questions.length) goToQuestion(0);
