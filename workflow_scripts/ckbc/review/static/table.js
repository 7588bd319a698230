// The table: which proposal has the focus, which ones a decision is for, and the panel about it.

import { closeEdit, isEditing, wouldLoseEdit } from "./editing.js";

const WAITING = ".proposal.chosen:not([data-decision])";
let sheet = null;
let form = null;
let proposals = [];
let current = null;
let scope = "proposal";
// These outlast the page, which each decision replaces.
let goingDown = false;
let resume = null;

const columnOf = (proposal) => proposal.closest("td").cellIndex;
const rowOf = (proposal) => proposal.closest("tr").rowIndex;
const WITHIN = {
  cell: (one) => one.closest("td") === current.closest("td"),
  row: (one) => rowOf(one) === rowOf(current),
  column: (one) => columnOf(one) === columnOf(current),
};

// Only a single proposal can be decided again, so that nothing is overruled unseen.
function selected() {
  if (scope === "proposal") return [current];
  return proposals.filter((one) => one.matches(WAITING) && WITHIN[scope](one));
}

function select(newScope) {
  scope = newScope;
  const chosen = selected();
  for (const one of sheet.querySelectorAll(".selected")) one.classList.remove("selected");
  for (const one of chosen) one.classList.add("selected");
  for (const button of form.querySelectorAll("[data-scope]")) {
    button.setAttribute("aria-pressed", button.dataset.scope === scope);
  }
  for (const button of form.querySelectorAll("[data-counts]")) {
    const count = chosen.filter((one) => one.matches(button.dataset.counts)).length;
    button.disabled = !count;
    button.querySelector("span").textContent = scope === "proposal" ? "" : count;
  }
}

async function describe(proposal) {
  const panel = document.getElementById("about");
  panel.setAttribute("aria-busy", "true");
  const response = await fetch(`${panel.dataset.address}/${proposal.dataset.id}`).catch(() => null);
  const html = response?.ok ? await response.text() : "";
  if (proposal !== current) return;
  panel.innerHTML = html; // The server has escaped it.
  panel.removeAttribute("aria-busy");
}

function focusOn(proposal, newScope = "proposal") {
  if (isEditing()) closeEdit();
  if (current) current.tabIndex = -1;
  current = proposal;
  current.tabIndex = 0;
  current.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest", inline: "nearest" });
  select(newScope);
  describe(current);
}

// The proposals after the current one, or before it, nearest first.
function beyond(step) {
  const at = proposals.indexOf(current);
  return step > 0 ? proposals.slice(at + 1) : proposals.slice(0, at).reverse();
}

// Whether the key moved the focus.
export function pressInTable(key) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[key];
  if (!current || !step) return false;
  if (wouldLoseEdit(current)) return true;
  goingDown = key === "ArrowDown" || key === "ArrowUp";
  const others = beyond(step).filter((one) => one.matches(".chosen, [data-decision]"));
  const next = goingDown
    ? (others.find(WITHIN.column) ?? others.find((one) => !WITHIN.row(one)))
    : others[0];
  if (next) focusOn(next);
  return true;
}

function fillIn({ submitter }) {
  const suggesting = submitter.matches("[data-suggests]");
  const chosen = selected().filter((one) => one.matches(submitter.dataset.counts ?? "*"));
  const typed = isEditing() ? form.elements.object.value : null;
  form.elements.chosen.value = JSON.stringify(
    chosen.map(({ dataset }) => [
      dataset.id,
      dataset.decision ?? null,
      suggesting ? dataset.suggestion : typed,
    ]),
  );
  const left = [...beyond(1), ...proposals].filter(
    (one) => one.matches(WAITING) && !chosen.includes(one),
  );
  const next = (goingDown && scope !== "row" && left.find(WITHIN.column)) || left[0] || current;
  const { scrollLeft, scrollTop } = sheet;
  resume = { id: next.dataset.id, start: sheet.dataset.start, scrollLeft, scrollTop };
}

function choose({ target }) {
  const [proposal, heading] = [target.closest(".proposal"), target.closest("th")];
  if (proposal) return focusOn(proposal);
  if (!heading) return;
  const isRow = heading.scope === "row";
  const inLine = proposals.filter((one) =>
    isRow ? rowOf(one) === rowOf(heading) : columnOf(one) === heading.cellIndex,
  );
  const first = inLine.find((one) => one.matches(WAITING));
  if (first) focusOn(first, isRow ? "row" : "column");
}

export function prepareTable() {
  sheet = document.getElementById("sheet");
  current = null;
  proposals = [...(sheet?.querySelectorAll(".proposal") ?? [])];
  if (!proposals.length) return;
  form = document.getElementById("deciding");
  const edit = form.querySelector("[aria-controls=edit]");
  sheet.addEventListener("click", choose);
  sheet.addEventListener("dblclick", ({ target }) => target.closest(".proposal") && edit.click());
  form.addEventListener("submit", fillIn);
  edit.addEventListener("click", () => {
    if (!isEditing()) form.elements.object.value = current.dataset.object;
  });
  for (const button of form.querySelectorAll("[data-scope]")) {
    button.addEventListener("click", () => select(button.dataset.scope));
  }

  const resumed = resume?.start === sheet.dataset.start ? resume : null;
  if (resumed) sheet.scrollTo(resumed.scrollLeft, resumed.scrollTop);
  const withId = (id) => proposals.find((one) => one.dataset.id === id);
  const first = proposals.find((one) => one.matches(WAITING)) ?? proposals[0];
  focusOn(withId(sheet.dataset.show) ?? withId(resumed?.id) ?? first);
}
