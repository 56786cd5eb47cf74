// Uploads, by the pickers or by dropping. Each file is one PUT, which lands whole or not at all.
//
// An upload replaces only the version that it has as `agreed`. That is the one that the person was asked about or,
// after "Replace all", one that has not changed since the question, whose moment is `agreedAsOf`.

import { refresh } from "./live.js";
import { say } from "./page.js";

const AT_ONCE = 3;
const panel = document.getElementById("uploads");
const part = (selector) => panel.querySelector(selector);
const STATES = ["waiting", "sending", "taken", "misnamed", "failed", "skipped", "done"];
const ANSWERS = { sending: ["skip"], taken: ["replace", "skip"], misnamed: ["rename", "skip"], failed: ["retry", "skip"] };
/** The uploads in each state. Only those in a state that has answers are listed. */
const uploads = Object.fromEntries(STATES.map((state) => [state, new Set()]));
const those = (...states) => states.flatMap((state) => [...uploads[state]]);
const count = (...states) => states.reduce((sum, state) => sum + uploads[state].size, 0);
const UNFINISHED = ["waiting", "sending", "taken", "misnamed", "failed"];
/** The paths for which a suggested name was accepted. */
const accepted = new Set();
let { formToken } = panel.dataset;
let reading = 0, isDrawDue = false;

class Upload {
  /** `read` gives its content. An empty folder has none, and its name ends in a slash. */
  constructor(name, read = () => null) {
    Object.assign(this, { name: name.toWellFormed(), read, sent: 0 });
    this.become("waiting");
  }

  become(state, why = "") {
    uploads[this.state]?.delete(this);
    uploads[(this.state = state)].add(this);
    if (this.row?.contains(document.activeElement)) panel.focus();
    this.row?.remove();
    this.row = state in ANSWERS ? this.list(why) : null;
    queueMicrotask(proceed);
  }

  list(why) {
    const row = part("template").content.firstElementChild.cloneNode(true);
    row.className = this.state;
    row.querySelector("[data-name]").textContent = this.name;
    row.querySelector(".sub").textContent = why;
    if (this.state === "misnamed") row.querySelector("[data-one=rename]").textContent = `Use “${this.mended().split("/").pop()}”`;
    for (const button of row.querySelectorAll("button")) {
      button.hidden = !ANSWERS[this.state].includes(button.dataset.one);
      button.ariaLabel = `${button.textContent}: ${this.name}`;
      // The second of a double click would land on the row that has moved up.
      button.onclick = ({ detail }) => detail < 2 && this[button.dataset.one]();
    }
    // Rows come and go while a click is on its way, so those that ask are added after the others that do.
    part("ul").insertBefore(row, this.state === "sending" ? null : part("li.sending"));
    return row;
  }

  async send() {
    this.become("sending", "Uploading");
    const request = (this.request = new XMLHttpRequest()); // fetch does not report progress
    let content;
    try {
      content = await this.read();
    } catch {
      return this.become("failed", "It could not be read.");
    }
    if (this.agreedAsOf !== undefined && !this.agreed) this.agreeTo(await this.target());
    if (this.state !== "sending") return;
    if (content?.size > Number(panel.dataset.limit)) return this.become("failed", "It is larger than this server’s limit for one upload.");
    request.open("PUT", `${panel.dataset.to}&name=${encodeURIComponent(this.name)}`);
    request.responseType = "json";
    request.setRequestHeader("Carrel-Form-Token", formToken);
    if (this.agreed) request.setRequestHeader("If-Match", `"${this.agreed}"`);
    else request.setRequestHeader("If-None-Match", "*");
    request.upload.onprogress = ({ loaded, total }) => {
      this.sent = total ? loaded / total : 0;
      showProgress();
    };
    request.onload = () => this.answered(request.status, request.response);
    request.onerror = () => this.become("failed", "The connection broke, or the file could not be read.");
    request.send(content);
  }

  answered(status, problem) {
    if (status === 200) {
      this.become("done");
      refresh();
    } else if (status === 412) {
      if (this.skipsIfTaken) this.skip();
      else this.ask();
    } else if (problem?.usable) {
      this.usable = problem.usable;
      if (this.takesAnyName || accepted.has(this.flawed())) this.rename();
      else this.become("misnamed", problem.detail);
    } else {
      this.become("failed", problem?.detail ? `${problem.detail} ${problem.hint}` : `The server refused it (${status}).`);
    }
  }

  /** What has its name now. Null if the server does not say. */
  target() {
    const asOf = this.agreedAsOf === undefined ? "" : `&as_of=${this.agreedAsOf}`;
    const url = `${panel.dataset.target}&name=${encodeURIComponent(this.name)}${asOf}`;
    return fetch(url, { headers: { "Carrel-Refresh": "1" } }).then((response) => response.json()).catch(() => null);
  }

  agreeTo(target) {
    this.agreed = target?.is_newer ? null : target?.version;
  }

  /** Ask about the file that is in the way, unless it has gone or an answer for all holds for it. */
  async ask() {
    const asOf = this.agreedAsOf;
    const target = await this.target();
    if (this.state !== "sending") return;
    if (this.skipsIfTaken) return this.skip();
    if (asOf !== this.agreedAsOf) return this.ask(); // "Replace all" came in between
    if (!target?.version && !(target && this.agreed)) return this.become("failed", "Its name was taken, and what has it could not be looked at.");
    if (!target.version || (asOf !== undefined && !this.agreed && !target.is_newer)) {
      this.agreeTo(target);
      return this.become("waiting");
    }
    const isAgain = this.agreed || target.is_newer;
    Object.assign(this, { askedAbout: target, agreed: null, agreedAsOf: undefined });
    const fact = isAgain ? "The file of this name was changed or put here meanwhile, so it was not replaced." : "A file has this name.";
    this.become("taken", `${fact} If you replace it, History keeps the old one.`);
  }

  /** How many of its path's names lead up to the first that must change, with that one. */
  depth() {
    const usable = this.usable.split("/");
    return this.name.split("/").findIndex((name, at) => name !== usable[at]) + 1;
  }

  flawed = () => this.name.split("/").slice(0, this.depth()).join("/");

  mended = () => this.usable.split("/").slice(0, this.depth()).join("/");

  /** A folder's new name holds for all that is in it. Nobody has agreed to replace what has the new name. */
  rename() {
    const flawed = this.flawed();
    const others = accepted.has(flawed) ? [] : those("misnamed").filter((other) => other.flawed() === flawed);
    accepted.add(flawed);
    for (const each of new Set([this, ...others])) {
      each.name = each.mended() + each.name.slice(flawed.length);
      Object.assign(each, { skipsIfTaken: false, agreed: null, agreedAsOf: undefined });
      each.become("waiting");
    }
  }

  replace() {
    this.agreed = this.askedAbout.version;
    this.become("waiting");
  }

  retry = () => retry([this]);

  skip() {
    this.request?.abort();
    this.become("skipped");
  }
}

/** A sign-in that was made again in another tab has another token. */
async function retry(failed) {
  const text = await fetch(location.href, { headers: { "Carrel-Refresh": "1" } }).then((response) => response.text()).catch(() => "");
  formToken = new DOMParser().parseFromString(text, "text/html").getElementById("uploads")?.dataset.formToken ?? formToken;
  for (const each of failed) if (each.state === "failed") each.become("waiting");
}

/** An answer for all holds for those still on their way too, but not for files that are added later. */
const forAll = {
  replace() {
    if (!count("taken")) return;
    const agreedAsOf = those("taken").reduce((first, each) => Math.min(first, each.askedAbout.as_of), Infinity);
    for (const each of those("waiting", "sending")) Object.assign(each, { skipsIfTaken: false, agreedAsOf });
    for (const each of those("taken")) each.replace();
  },
  skip() {
    for (const each of those("waiting", "sending")) Object.assign(each, { skipsIfTaken: true, agreedAsOf: undefined });
    for (const each of those("taken")) each.skip();
  },
  rename() {
    for (const each of those("misnamed", "waiting", "sending")) each.takesAnyName = true;
    for (const each of those("misnamed")) if (each.state === "misnamed") each.rename();
  },
  retry: () => retry(those("failed")),
  cancel: () => those(...UNFINISHED).forEach((each) => each.skip()),
  close() {
    for (const state of STATES) uploads[state].clear();
    accepted.clear();
    panel.hidden = part("[data-picked-folder]").hidden = true;
    document.querySelector("[data-picks]")?.focus();
  },
};

function proceed() {
  for (const next of uploads.waiting) {
    if (count("sending") >= AT_ONCE) break;
    next.send();
  }
  if (isDrawDue) return;
  isDrawDue = true;
  setTimeout(draw, 50);
}

function showProgress() {
  const underWay = those("sending").reduce((sum, each) => sum + each.sent, 0);
  part("progress").value = (count(...STATES) - count("waiting", "sending") + underWay) / (count(...STATES) || 1);
}

function draw() {
  isDrawDue = false;
  if (!count(...STATES)) return;
  const number = (...states) => count(...states).toLocaleString("en");
  const isBusy = reading + count("waiting", "sending") > 0;
  const rest = { taken: "with a name that is taken", misnamed: "with a name that cannot be used", failed: "failed", skipped: "skipped" };
  const sentences = Object.keys(rest).filter((state) => count(state)).map((state) => `${number(state)} ${rest[state]}.`);
  part("[data-total]").textContent = `${number("done")} of ${number(...STATES)} uploaded.`;
  part("[data-rest]").textContent = [...sentences, isBusy ? "Keep this page open." : ""].join(" ");
  part("progress").hidden = !isBusy;
  showProgress();
  const offered = { replace: count("taken"), skip: count("taken"), rename: count("misnamed"), retry: count("failed"), cancel: count(...UNFINISHED) };
  offered.close = !offered.cancel && !isBusy;
  for (const button of panel.querySelectorAll("[data-all]")) {
    if (button === document.activeElement && !offered[button.dataset.all]) panel.focus();
    button.hidden = !offered[button.dataset.all];
  }
  if (panel.hidden) {
    panel.hidden = false;
    panel.scrollIntoView({ block: "nearest" });
  }
}

/** A dropped file, or all that is below a dropped folder. */
async function take(entry) {
  const ask = (subject, method) => new Promise((resolve, reject) => subject[method](resolve, reject));
  const name = entry.fullPath.slice(1);
  if (entry.isFile) return new Upload(name, () => ask(entry, "file"));
  reading += 1;
  try {
    const [reader, inner] = [entry.createReader(), []];
    for (let batch; (batch = await ask(reader, "readEntries")).length; ) inner.push(...batch);
    if (!inner.length) new Upload(`${name}/`);
    await Promise.all(inner.map(take));
  } catch (error) {
    new Upload(`${name}/`, () => Promise.reject(error)); // so that it is listed as unread
  }
  reading -= 1;
  proceed();
}

/** New files after a finished lot are counted afresh. */
function begin() {
  if (!reading && !count(...UNFINISHED) && !panel.hidden) forAll.close();
}

const isFolderShown = () => document.querySelector("[data-picks]") !== null;

document.addEventListener("click", ({ target, detail }) => {
  const { picks, all } = target.closest("button")?.dataset ?? {};
  if (picks) document.getElementById(picks).click();
  if (all && detail < 2) forAll[all]();
});

for (const picker of document.querySelectorAll("#picker, #folder-picker")) {
  picker.addEventListener("change", () => {
    begin();
    if (picker.webkitdirectory) part("[data-picked-folder]").hidden = false;
    if (picker.webkitdirectory && !picker.files.length) say("That folder has no files. Drop it on this page to add it all the same.");
    for (const file of picker.files) new Upload(file.webkitRelativePath || file.name, () => file);
    picker.value = "";
  });
}

// Even where nothing can be uploaded, a drop must not make the browser leave for the file.
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("is-dropping", isFolderShown());
});

document.addEventListener("dragleave", ({ relatedTarget }) => {
  if (!relatedTarget) document.body.classList.remove("is-dropping");
});

document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.remove("is-dropping");
  if (!isFolderShown()) return say("Open a folder first, and drop the files on that.");
  begin();
  for (const item of event.dataTransfer.items) {
    if (item.kind !== "file") continue;
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) take(entry);
    else new Upload(file.name, () => file);
  }
});

addEventListener("beforeunload", (event) => {
  if (reading || count(...UNFINISHED)) event.preventDefault();
});
