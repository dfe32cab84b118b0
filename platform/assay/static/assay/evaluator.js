// Puts the default grading instructions back in their field.
"use strict";

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-default-rubric]");
  if (!button) return;
  const field = button.form.elements.rubric;
  field.value = button.dataset.defaultRubric;
  field.dispatchEvent(new Event("input", { bubbles: true }));
});
