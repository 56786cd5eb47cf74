// Sends an export to be imported, and shows the server's account of it.

const form = document.getElementById("import");
const picker = document.getElementById("export-file");
const progress = form.querySelector("progress");
const outcome = document.getElementById("outcome");
const NO_ANSWER = "No answer came, so it may or may not have been imported. Look at your cases before you try again.";

function showOutcome(request) {
  const told = request.response?.querySelector("[data-outcome]");
  const unanswered = Object.assign(document.createElement("p"), { className: "alert", textContent: NO_ANSWER });
  outcome.replaceChildren(told ?? unanswered);
  outcome.focus();
  if (request.status === 200) form.reset();
  progress.hidden = true;
  delete progress.dataset.unsaved;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!progress.hidden) return;
  progress.hidden = false;
  progress.value = 0;
  progress.dataset.unsaved = ""; // so that the browser asks before the page is left
  outcome.textContent = "Importing. Keep this page open.";

  const request = new XMLHttpRequest(); // fetch does not report progress
  request.open("PUT", "/import/upload");
  request.responseType = "document";
  request.setRequestHeader("Carrel-Form-Token", form.dataset.formToken);
  request.upload.onprogress = ({ loaded, total }) => (progress.value = total ? loaded / total : 0);
  request.onloadend = () => showOutcome(request);
  request.send(picker.files[0]);
});
