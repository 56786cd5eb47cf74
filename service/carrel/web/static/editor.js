// The editor's shortcut, and its care for text that is not saved yet.

import { draft, forgetDraft, keepDraft } from "./drafts.js";
import { isReachable } from "./page.js";

const form = document.getElementById("editor");
const { text: box, version, seen, as_of: asOf } = form.elements;
const { encoding, limit } = form.dataset;
const refused = "unsaved" in box.dataset;
const show = (id, shown) => (document.getElementById(id).hidden = !shown);
let isChecked = false;

function remember(isSent = false) {
  if (box.toggleAttribute("data-unsaved", refused || box.value !== box.defaultValue)) {
    keepDraft({ text: box.value, version: version.value, seen: seen.value, asOf: asOf.value, encoding, isSent });
  } else {
    forgetDraft();
  }
}

function restore() {
  const kept = draft();
  if (kept?.encoding !== encoding) return;
  if (kept.text !== box.value) {
    box.value = kept.text;
    version.value = kept.version;
    seen.value = kept.seen ?? "";
    asOf.value = kept.asOf ?? "";
    show("restored", true);
  }
  remember();
}

// A form that cannot arrive would leave the browser's error page in the editor's place.
form.addEventListener("submit", async (event) => {
  if (isChecked) return remember(true);
  event.preventDefault();
  // The server does not read a form past its limit, so it could not give the text back.
  const encoded = new URLSearchParams(new FormData(form)).toString().replaceAll("%0A", "%0D%0A");
  show("too-long", encoded.length > Number(limit));
  if (encoded.length > Number(limit)) return;
  isChecked = await isReachable();
  show("unreachable", !isChecked);
  if (isChecked) form.requestSubmit(event.submitter);
  isChecked = false;
});

form.addEventListener("click", (event) => {
  if (!event.target.closest("[data-discards]") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if ("unsaved" in box.dataset && !confirm("Discard the text that you have not saved?")) return event.preventDefault();
  delete box.dataset.unsaved;
  forgetDraft();
});

document.addEventListener("keydown", (event) => {
  if (event.key.toLowerCase() !== "s" || event.shiftKey || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) form.requestSubmit();
});

// A browser that kept the whole page for Back would show the file as it was before it was saved.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || draft()) return;
  delete box.dataset.unsaved;
  location.reload();
});

box.addEventListener("input", () => remember());
if (refused) remember();
else restore();
