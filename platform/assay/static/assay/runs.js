// A button marked data-expands shows or hides the row that it controls, which then loads itself.
"use strict";

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-expands]");
  if (!button) return;
  const row = document.getElementById(button.getAttribute("aria-controls"));
  row.hidden = !row.hidden;
  button.setAttribute("aria-expanded", !row.hidden);
  if (!row.hidden) htmx.trigger(row, "expanded");
});
