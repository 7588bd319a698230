// The rating form: its questions in turn, its guidelines, and answers that are not yet saved.

let form = null;
let questions = [];
let question = 0;

function goTo(number) {
  question = Math.max(0, Math.min(number, questions.length));
  const current = questions[question];
  const control = current?.querySelector(":checked") ?? current?.querySelector("input");
  (control ?? document.getElementById("save")).focus();
}

// Only in a reopened task is the next question one that has an answer.
function moveOn(byKey) {
  const open = questions.flatMap((one, number) => (one.querySelector(":checked") ? [] : [number]));
  const next = open.find((number) => number > question) ?? open[0] ?? questions.length;
  goTo(byKey && "rated" in form.dataset ? question + 1 : next);
}

function draftName() {
  return [form.getAttribute("action"), form.elements.task.value, form.elements.replaces.value].join(" ");
}

function keepDraft() {
  const chosen = [...form.querySelectorAll(":checked")].map((one) => [one.name, one.value]);
  sessionStorage.setItem(draftName(), JSON.stringify(chosen));
}

// Whether the key was one of the form's.
export function pressInRating(key) {
  const guidelines = document.getElementById("guidelines");
  if (key === "Escape" && guidelines?.open) {
    guidelines.querySelector("summary").click();
    return true;
  }
  // Someone who is reading the guidelines cannot see the answers.
  if (!form || (guidelines.open && guidelines.contains(document.activeElement))) return false;
  if (key === "Backspace") {
    goTo(question - 1);
    return true;
  }
  if (!/^[1-5]$/.test(key)) return false;
  const choice = questions[question]?.querySelectorAll("input")[key - 1];
  if (choice) {
    choice.checked = true;
    keepDraft();
    moveOn(true);
  }
  return true;
}

export function prepareRating() {
  form = document.getElementById("rating");
  const guidelines = document.getElementById("guidelines");
  guidelines?.querySelector("summary").addEventListener("click", (event) => {
    event.preventDefault();
    guidelines.open = !guidelines.open;
    if (guidelines.open) {
      // With the focus off the answers, Down and Space scroll.
      guidelines.querySelector("div").focus({ preventScroll: true });
      guidelines.scrollIntoView();
    } else if (form) {
      goTo(question);
    }
  });
  if (!form) return;
  for (const [name, value] of JSON.parse(sessionStorage.getItem(draftName())) ?? []) {
    form.elements[name].value = value;
  }
  questions = [...form.querySelectorAll("fieldset")];
  questions.forEach((fieldset, number) => {
    fieldset.addEventListener("focusin", () => (question = number));
    fieldset.addEventListener("click", (event) => {
      // An arrow key also sends a click, but one without a count.
      if (!(event.detail && event.target.matches("input"))) return;
      question = number;
      moveOn(false);
    });
  });
  form.addEventListener("change", keepDraft);
  document.getElementById("cancel")?.addEventListener("click", () => {
    sessionStorage.removeItem(draftName());
  });
  question = -1;
  moveOn(true);
}
