// Text that is not saved yet, kept for as long as the tab lives, together with the version that it was typed over.

import { say } from "./page.js";

const [user, file] = document.querySelector("[data-draft]").dataset.draft.split(" ");
// After a save, the address says under which name the file was opened, if it has been moved since.
const [mark, openedAs] = location.hash.split(":");
const isSaved = mark === "#saved";
const key = `draft ${user} ${isSaved && openedAs ? decodeURIComponent(openedAs) : file}`;

export const draft = () => JSON.parse(sessionStorage.getItem(key));

export const forgetDraft = () => sessionStorage.removeItem(key);

export function keepDraft(kept) {
  try {
    sessionStorage.setItem(key, JSON.stringify(kept));
  } catch {
    forgetDraft(); // There is no room, and an older one must not come back in its place.
  }
}

// A save leads here, even by way of signing in again.
if (isSaved) {
  history.replaceState(null, "", location.pathname + location.search);
  if (draft()?.isSent) forgetDraft();
  else if (draft()) say("What you typed after saving is not saved. Choose “Edit” to get it back.");
}
