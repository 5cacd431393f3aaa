// What a reviewer has entered and not yet recorded. It outlives a reload and a new sign-in, but not the tab.

const key = (id) => `draft:${id}`;
const idOf = (form) => form.closest("article").dataset.id;

export const likeBoxes = () => [...document.querySelectorAll("[name=also]")];
export const ticked = () => likeBoxes().filter((box) => box.checked).map((box) => box.value);

export function saveDraft(form) {
  const values = { action: form.elements.action.value, reason: form.elements.reason.value };
  // An untouched box is left out, so that it cannot undo another reviewer's correction.
  for (const box of form.querySelectorAll("select")) {
    const usual = box.querySelector("[selected]") ?? box.options[0];
    if (!usual.selected) values[box.name] = box.value;
  }
  sessionStorage.setItem(key(idOf(form)), JSON.stringify({ values, also: ticked() }));
}

export function restoreDraft(form) {
  const draft = JSON.parse(form && sessionStorage.getItem(key(idOf(form))));
  for (const [name, value] of Object.entries(draft?.values ?? {})) {
    if (form.elements[name]) form.elements[name].value = value;
  }
  for (const box of likeBoxes()) box.checked = Boolean(draft?.also?.includes(box.value));
}

export const dropDraft = (id) => sessionStorage.removeItem(key(id));
