// What every screen has: dialogs, menus, copying, local times, notices, and a guard for unsaved text.

const MINUTE = 60_000;
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const whole = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "medium" });

function spoken(moment) {
  const minutes = Math.floor((Date.now() - moment) / MINUTE);
  if (minutes === 0 || minutes === -1) return "just now";
  if (minutes > 0 && minutes < 60) return relative.format(-minutes, "minute");
  const today = moment.toDateString() === new Date().toDateString();
  return `${today ? "today" : day.format(moment)}, ${clock.format(moment)}`;
}

export function localizeTimes(root = document) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    if (Number.isNaN(moment.getTime())) continue;
    time.textContent = spoken(moment);
    time.title = whole.format(moment);
  }
}

function show(text, link) {
  const notice = Object.assign(document.createElement("p"), { className: "notice", textContent: text });
  if (link) notice.append(" ", Object.assign(document.createElement("a"), link));
  document.querySelector(".notices").append(notice);
  return notice;
}

/** Show a notice that fades. */
export function say(text) {
  fade(show(text));
}

const standing = new Map();

/** Show a notice until it is called again for that subject. With no text, it only removes the last. */
export function stand(subject, text, link) {
  if (standing.get(subject)?.text === text) return;
  standing.get(subject)?.notice?.remove();
  standing.set(subject, { text, notice: text ? show(text, link) : null });
}

export function isReachable() {
  const asked = fetch(document.querySelector("link[rel=icon]").href, { cache: "no-store", signal: AbortSignal.timeout(10_000) });
  return asked.then((response) => response.status < 500, () => false);
}

export function tellOfSignIn(hasEnded) {
  stand("sign-in", hasEnded ? "Your sign-in has ended." : "", { href: "", textContent: "Sign in again" });
}

/** The page for signing in leads on whoever is signed in. A request that fails tells nothing. */
function checkSignIn() {
  const options = { method: "HEAD", redirect: "manual", headers: { "Carrel-Refresh": "1" } };
  fetch("/sign-in", options).then(({ ok, type }) => (ok || type === "opaqueredirect") && tellOfSignIn(ok), () => {});
}

let nextCheck;

/** Say so if the server does not answer or the sign-in has ended, and keep asking while the page is in view. */
export async function checkReach() {
  clearTimeout(nextCheck);
  if (document.hidden) return;
  const answers = await isReachable();
  stand("reach", answers ? "" : "Carrel is out of reach, so this may be out of date. Trying again…");
  if (answers && "signedIn" in document.body.dataset) checkSignIn();
  clearTimeout(nextCheck);
  nextCheck = setTimeout(checkReach, answers ? 20_000 : 2000);
}

function fade(notice) {
  setTimeout(() => notice.remove(), 6000);
}

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // A plain http:// address has no clipboard API.
    getSelection().selectAllChildren(source);
    if (!document.execCommand("copy")) return say("It is selected. Press Ctrl+C or ⌘C to copy it.");
  }
  say("Copied.");
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu === except) continue;
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}

function openDialog(dialog) {
  dialog.showModal();
  const field = dialog.querySelector("input[type=text]");
  const ending = field?.name === "name" ? field.value.lastIndexOf(".") : -1;
  field?.setSelectionRange(0, ending > 0 ? ending : field.value.length);
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest("summary")?.parentElement);
  const control = target.closest("button, input");
  const { opens, closes, copies, ticks } = control?.dataset ?? {};
  if (opens) openDialog(document.getElementById(`dialog-${opens}`));
  if (closes !== undefined) control.closest("dialog").close();
  if (copies) copy(document.getElementById(copies));
  if (ticks) for (const box of document.getElementsByName(ticks)) box.checked = control.checked;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus();
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("input[type=search]")?.focus();
  }
});

// A double click sends a form once. The hold ends by itself, in case the request was stopped.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 3000);
});

// The second click of a double click may land on the page that refused the first, and must not overrule it.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.type === "submit") event.preventDefault();
});

addEventListener("beforeunload", (event) => {
  const unsaved = document.querySelector("[data-unsaved]");
  if (unsaved && !unsaved.closest("form")?.ariaBusy) event.preventDefault();
});

// After a form, reloading asks for the screen afresh and does not send the form again.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address);

document.querySelectorAll("[data-fades]").forEach(fade);
document.querySelectorAll("dialog[data-refused]").forEach(openDialog);
localizeTimes();
setInterval(localizeTimes, MINUTE);
for (const kind of ["online", "offline"]) addEventListener(kind, checkReach);
document.addEventListener("visibilitychange", checkReach);
nextCheck = setTimeout(checkReach, 20_000);
