// The Builder's message box.
"use strict";

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-begins]");
  if (!opener) return;
  const box = document.getElementById("id_message");
  if (!box.value.startsWith(opener.dataset.begins)) box.value = opener.dataset.begins + box.value;
  box.focus();
});

// In the budget's fields too, where Enter would otherwise press the first of the request buttons.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("#message :is(textarea, input)") && !event.isComposing;
  if (isTyping && event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});
