// The fields in which a candidate is edited. Nothing but saving or cancelling drops what was typed.

let edit = null;
let typed = false;

export function isEditing() {
  return Boolean(edit && !edit.hidden);
}

export function closeEdit() {
  edit.closest("form").reset();
  edit.hidden = true;
  typed = false;
}

// Whether using this control would lose the edit. If so, the person is told.
export function wouldLoseEdit(control) {
  if (!isEditing()) return false;
  // Accepting in bulk could take the very candidate, as it was proposed.
  const isBulk = control.closest("[data-stage]");
  const isOwn = control.closest("#edit, [data-decides], [aria-controls=edit]");
  if (!isBulk && (isOwn || !typed)) return false;
  document.getElementById("unsaved").hidden = false;
  return true;
}

export function prepareEdit() {
  edit = document.getElementById("edit");
  typed = false;
  if (!edit) return;
  const form = edit.closest("form");
  form.querySelector("[aria-controls=edit]").addEventListener("click", () => {
    edit.hidden = false;
    document.getElementById("unsaved").hidden = true;
    form.elements.object.focus();
    form.elements.object.select();
  });
  edit.addEventListener("input", () => (typed = true));
  for (const button of form.querySelectorAll("[data-drops-edit]")) {
    button.addEventListener("click", closeEdit);
  }
  // An undone edit comes back open, but without the focus, so that U can be pressed again.
  for (const field of edit.querySelectorAll("[data-undone]")) {
    field.value = field.dataset.undone;
    edit.hidden = false;
  }
}
