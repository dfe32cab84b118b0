// Puts the default grading instructions back in their field.
"use strict";

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-default-rubric]");
  if (!button) return;
  const field = button.form.elements.rubric;
  field.value = button.dataset.defaultRubric;
  field.dispatchEvent(new Event("input", { bubbles: true }));
});

// A replay keeps the settings that it is given, so leaving for its page loses nothing.
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const isLeaving = event.detail.xhr.getResponseHeader("HX-Redirect");
  if (isLeaving && event.target.matches("[data-keeps-edits]")) {
    document.getElementById("evaluator").dispatchEvent(new Event("submit", { bubbles: true }));
  }
});
