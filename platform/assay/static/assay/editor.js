// Puts a SQL editor in place of each textarea[data-editor], which still holds the text.
"use strict";

(() => {
  const source = document.currentScript.dataset.ace;
  const folder = source.slice(0, source.lastIndexOf("/"));
  const load = (src) =>
    new Promise((onload) => document.head.append(Object.assign(document.createElement("script"), { src, onload })));
  const theme = () =>
    document.documentElement.classList.contains("dark") ? "ace/theme/tomorrow_night" : "ace/theme/tomorrow";
  let loading;

  function attach(textarea) {
    const holder = document.createElement("div");
    const hadFocus = document.activeElement === textarea;
    textarea.after(holder);
    const editor = ace.edit(holder, {
      value: textarea.value,
      mode: `ace/mode/${textarea.dataset.editor}`,
      theme: theme(),
      minLines: textarea.rows,
      maxLines: 30,
      fontSize: 13,
      wrap: true,
      tabSize: 2,
      readOnly: textarea.disabled,
      placeholder: textarea.placeholder,
      showPrintMargin: false,
      highlightActiveLine: false,
      useWorker: false,
      enableBasicAutocompletion: [{ getCompletions: completions(textarea) }],
      textInputAriaLabel: textarea.labels[0]?.textContent,
    });
    editor.renderer.setScrollMargin(6, 6);
    // Tab has to leave the editor, or a keyboard is trapped in it.
    editor.commands.bindKeys({ Tab: null, "Shift-Tab": null });
    editor.commands.addCommand({
      name: "run",
      bindKey: { win: "Ctrl-Enter", mac: "Command-Enter" },
      exec: () => textarea.form?.querySelector("[data-runs-editor]")?.click(),
    });
    editor.on("change", () => {
      textarea.value = editor.getValue();
      textarea.dispatchEvent(new Event("input", { bubbles: true }));
    });
    textarea.labels[0]?.addEventListener("click", () => editor.focus());
    textarea.hidden = true;
    textarea.required = false; // A browser cannot point at a hidden field; the server checks it.
    if (hadFocus) editor.focus();
    new MutationObserver(() => editor.setTheme(theme())).observe(document.documentElement, {
      attributeFilter: ["class"],
    });
  }

  // Ctrl-Space offers the names that an enclosing element lists in data-completions.
  const completions = (textarea) => (editor, session, position, prefix, offer) => {
    const names = JSON.parse(textarea.closest("[data-completions]")?.dataset.completions ?? "[]");
    offer(null, names.map((value) => ({ value })));
  };

  htmx.onLoad(async (part) => {
    const textareas = part.querySelectorAll("textarea[data-editor]:not([hidden])");
    if (textareas.length) {
      await (loading ??= load(source).then(() => load(`${folder}/ext-language_tools.js`)));
      ace.config.set("basePath", folder);
      textareas.forEach(attach);
    }
  });
})();
