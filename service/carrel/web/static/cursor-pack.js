/** Sends the pack that is chosen on the screen "Unpack chats", and goes on to its folders. */
const form = document.getElementById("pack-upload");
const progress = form.querySelector("[role=status]");
const refusal = form.querySelector("[role=alert]");
const button = form.querySelector("button");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = refusal.hidden = true;
  progress.textContent = "Sending the pack…";
  const answer = await send(form.elements.pack.files[0]);
  progress.textContent = "";
  button.disabled = false;
  if (answer.next) return location.assign(answer.next);
  refusal.textContent = `${answer.detail} ${answer.hint}`;
  refusal.hidden = false;
});

async function send(file) {
  if (file.size > Number(form.dataset.limit)) {
    return { detail: "This pack is too large to send here.", hint: "Pack fewer chats at a time." };
  }
  try {
    const headers = { "Carrel-Form-Token": form.dataset.formToken };
    return await (await fetch("/cursor/packs", { method: "PUT", headers, body: file })).json();
  } catch {
    return { detail: "The pack could not be sent.", hint: "Check the connection, and try again." };
  }
}
