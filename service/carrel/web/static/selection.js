// Ticking a folder's entries, and choosing the folder that they go to.

const NAMED = 5;
const content = document.getElementById("content");
const boxes = () => [...content.querySelectorAll("[name=picked]")];
const tickedBoxes = () => boxes().filter((box) => box.checked);
let ticked, last, focused, requests = 0;

function count() {
  ticked = new Set(tickedBoxes().map((box) => box.value));
  const all = document.getElementById("all");
  if (!all) return;
  all.checked = ticked.size === boxes().length;
  all.indeterminate = ticked.size > 0 && !all.checked;
  document.getElementById("selected").textContent = ticked.size ? `${ticked.size} selected` : "";
}

content.addEventListener("click", ({ target, shiftKey }) => {
  const every = boxes();
  if (target.id === "all") {
    for (const box of every) box.checked = target.checked;
  } else if (target.name === "picked") {
    const ends = [every.indexOf(target), every.findIndex((box) => box.value === last)].sort((a, b) => a - b);
    if (shiftKey && ends[0] >= 0) for (const box of every.slice(ends[0], ends[1] + 1)) box.checked = target.checked;
    last = target.value;
  } else {
    return;
  }
  count();
});

document.addEventListener("focusin", ({ target }) => (focused = target));

// The list is drawn again when the folder changes. The ticks and the keyboard stay with their files.
new MutationObserver(() => {
  for (const box of boxes()) box.checked = ticked.has(box.value);
  if (focused?.type === "checkbox" && !focused.isConnected) {
    [...content.querySelectorAll("[type=checkbox]")].find((box) => box.value === focused.value)?.focus({ preventScroll: true });
  }
  count();
}).observe(content, { childList: true });

/** Put the paths into a dialog's form, and name them there. */
function fill(holder, picked) {
  const fields = picked.map(({ path }) => Object.assign(document.createElement("input"), { type: "hidden", name: "picked", value: path }));
  const names = picked.slice(0, NAMED).map(({ name }) => name).join(", ");
  holder.replaceChildren(...fields, picked.length > NAMED ? `${names} and ${picked.length - NAMED} more` : names);
}

async function openFolder(address) {
  const [folders, request] = [document.getElementById("folders"), ++requests];
  folders.querySelector("[name=folder]")?.remove(); // Until the new one is shown, none is chosen.
  const text = await fetch(address, { headers: { "Carrel-Refresh": "1" } }).then((response) => response.text()).catch(() => "");
  if (request !== requests) return;
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("folders");
  if (fresh) {
    folders.replaceChildren(...fresh.childNodes);
  } else {
    const top = Object.assign(document.createElement("a"), { href: address.split("?")[0], textContent: "Start again from the top" });
    folders.replaceChildren("That folder could not be opened. ", top);
  }
  folders.focus();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("#folders a");
  if (link) {
    event.preventDefault();
    return event.detail < 2 && openFolder(link.href); // A double click opens one folder, and not two.
  }
  const { opens, path, name, from } = event.target.closest("[data-opens]")?.dataset ?? {};
  const holder = document.querySelector(`#dialog-${opens} [data-picked]`);
  if (!holder) return;
  holder.closest("dialog").querySelector(".alert")?.remove();
  fill(holder, path ? [{ path, name }] : tickedBoxes().map((box) => ({ path: box.value, name: box.dataset.name })));
  if (from) openFolder(from);
});

const refused = document.querySelector("dialog[data-from]");
if (refused) openFolder(refused.dataset.from);
count();
