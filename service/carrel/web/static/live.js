// Follows a workspace's changes. The server renders the screen again, and what differs is swapped in.
//
// A region with `data-live="steady"` has rows that people aim at, so it stays put and says that there is more.
// One with `data-polled` shows what makes no event, such as messages. Its value, if any, spares the server a render.
// Within a region, `data-polled` marks what is still to come, and the asking ends when the mark has gone.

import { checkReach, localizeTimes, stand, tellOfSignIn } from "./page.js";

const base = document.querySelector("[data-place]").dataset.place;
const tree = document.getElementById("tree");
const regions = [...document.querySelectorAll("[data-live]")];
const rendered = new Map();
const FOCUSABLE = "a[href], button, summary";
const polled = document.querySelector("[data-live][data-polled]");
const POLL = 2500;
let stream, running, due, treeRequests = 0;

/** A region's markup, apart from what the browser has made of its times. */
function markupOf(region) {
  const copy = region.cloneNode(true);
  for (const time of copy.querySelectorAll("time")) time.replaceWith(time.dateTime);
  return copy.innerHTML;
}

/** Nothing is pulled from under someone who is in a dialog or a menu. */
const isBusy = () => document.querySelector("dialog[open], .menu[open]") !== null;

const identity = (control) => control.dataset.folder ?? control.href ?? control.textContent;

/** What can be folded away, by its summary and how many before it have the same. */
function foldsOf(region) {
  const folds = new Map();
  for (const fold of region.querySelectorAll("details:not(.menu)")) {
    let key = (fold.dataset.fold ?? fold.firstElementChild.textContent) + "\n";
    while (folds.has(key)) key += "+";
    folds.set(key, fold);
  }
  return folds;
}

function swap(region, fresh) {
  const markup = markupOf(fresh);
  if (markup === rendered.get(region)) return;
  if (region.dataset.live === "steady" && region.querySelector("li")) {
    return stand("news", "There are newer changes.", { href: "", textContent: "Show them" });
  }
  rendered.set(region, markup);
  const folds = foldsOf(region);
  for (const [key, fold] of foldsOf(fresh)) fold.open = folds.get(key)?.open ?? fold.open;
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  localizeTimes(fresh);
  region.replaceChildren(...fresh.childNodes);
  if (focused) {
    [...region.querySelectorAll(FOCUSABLE)].find((each) => identity(each) === focused)?.focus({ preventScroll: true });
  }
}

/** The page at a URL. Null once the sign-in has ended, and undefined if it is still as `stamp` says. */
async function load(url, stamp) {
  const response = await fetch(url, { headers: { "Carrel-Refresh": stamp || "1" } });
  if (response.status >= 500) throw new Error(response.statusText);
  if (new URL(response.url).pathname === "/sign-in") return null;
  if (response.status !== 204) return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function refreshTree() {
  const open = [...tree.querySelectorAll("[aria-expanded=true]")].map((button) => button.dataset.folder);
  const request = ++treeRequests;
  const fresh = (await load([tree.dataset.source, ...open].join("&")))?.getElementById("tree");
  if (fresh && request === treeRequests) swap(tree, fresh);
}

async function refreshRegions() {
  const page = await load(location.href, polled?.dataset.polled);
  tellOfSignIn(page === null);
  if (!page) return;
  if (!page.querySelector("[data-place]")) return location.reload(); // it is gone, or no longer shared
  if (isBusy()) return void (due = true);
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh) swap(region, fresh);
  }
  if (polled) polled.dataset.polled = page.getElementById(polled.id).dataset.polled;
}

/** However fast changes come, one refresh runs at a time, and one more follows the last of them. */
export async function refresh() {
  due = true;
  if (running) return;
  running = true;
  while (due && !document.hidden) {
    due = isBusy();
    const start = performance.now();
    let pause = 400;
    try {
      if (!due) await Promise.all([refreshRegions(), tree && refreshTree()]);
      // A screen that is slow to render leaves the server time for the agents.
      pause = Math.min(Math.max(pause, 2 * (performance.now() - start)), 10_000);
    } catch {
      checkReach();
      [due, pause] = [true, 3000];
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  running = false;
}

// A browser allows six connections to one server, so a tab in the background gives its own up.
function listen() {
  stream?.close();
  if (document.hidden) return;
  const opened = (stream = new EventSource(`${base}/events`));
  // Refreshing on `open` catches what happened before the stream began.
  for (const kind of ["open", "change", "reload", "end"]) opened.addEventListener(kind, refresh);
  opened.addEventListener("error", () => {
    if (opened.readyState !== EventSource.CLOSED) return checkReach();
    setTimeout(() => {
      if (opened !== stream) return;
      refresh();
      listen();
    }, 5000);
  });
}

tree?.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-folder]");
  if (!button) return;
  button.ariaExpanded = button.ariaExpanded !== "true";
  button.closest("li").querySelector("ul")?.remove();
  rendered.delete(tree);
  refreshTree().catch(refresh);
});

if (regions.length) {
  for (const region of tree ? [tree, ...regions] : regions) rendered.set(region, markupOf(region));
  document.addEventListener("visibilitychange", listen);
  setInterval(() => document.querySelector("[data-polled]") && refresh(), POLL);
  listen();
}
