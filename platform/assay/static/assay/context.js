// Selects a list's rows, adds and removes a form's, and reloads a column's values.
"use strict";

document.addEventListener("change", ({ target }) => {
  if (target.dataset.selects) {
    for (const box of target.form.querySelectorAll(`[name=${target.dataset.selects}]`)) {
      box.checked = target.checked;
    }
  }
  if (target.type === "checkbox" && !target.checked) {
    for (const box of target.form?.querySelectorAll("[data-selects]") ?? []) box.checked = false;
  }
});

// It captures, so as to run before the previous end user's values are cleared.
document.addEventListener(
  "change",
  ({ target }) => {
    if (target.name !== "as_user") return;
    for (const shown of document.querySelectorAll(".values:not(:empty)")) {
      shown.previousElementSibling.click();
    }
  },
  { capture: true },
);

document.addEventListener("click", ({ target }) => {
  const adder = target.closest("[data-adds-row]");
  if (adder) {
    const template = document.getElementById(adder.dataset.addsRow);
    template.before(template.content.cloneNode(true));
    template.previousElementSibling.querySelector("input").focus();
  }
  const row = target.closest("[data-removes-row]")?.closest("[data-row]");
  if (row) {
    row.parentElement.querySelector("[data-adds-row]").focus();
    row.remove();
  }
});
