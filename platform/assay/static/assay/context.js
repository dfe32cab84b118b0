// Selects a list's rows, and adds and removes a form's.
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
