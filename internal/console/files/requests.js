// Sends requests to the service, and shows their errors as text.

export const selectOne = (selector, root = document) => root.querySelector(selector);
export const selectAll = (selector, root = document) => [...root.querySelectorAll(selector)];

// A relative URL would inherit any credentials in the page's URL, which fetch rejects.
export const resolveURL = (path) => new URL(path, location.origin);

// sendRequest throws the service's error message if the status is not 2xx.
export async function sendRequest(path, options) {
  const reply = await fetch(resolveURL(path), options).catch(() => {
    throw new Error("The service is unreachable. Check that it is running, and try again.");
  });
  if (reply.ok) return reply;
  const text = await reply.text();
  if (reply.headers.get("Content-Type") !== "application/problem+json") {
    throw new Error(selectOne(".error[role]", parseHTML(text))?.textContent ?? `${reply.status} ${reply.statusText}`);
  }
  const {detail, line, column} = JSON.parse(text);
  throw new Error(line && !detail.startsWith("line ") ? `${detail} (line ${line}${column ? `, column ${column}` : ""})` : detail);
}

export const parseHTML = (html) => new DOMParser().parseFromString(html, "text/html");

export function showError(anchor, message) {
  const note = Object.assign(document.createElement("p"), {className: "error transient", role: "alert", textContent: message});
  (anchor.closest(".action, .buttons, form") ?? anchor).after(note);
  return note;
}

// runAction runs at most one action per control at a time, and shows any error beside the control.
export async function runAction(control, work) {
  if (control.ariaBusy === "true") return;
  selectAll(".transient").forEach((note) => note.remove());
  control.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    showError(control, error.message).scrollIntoView({block: "nearest"});
  } finally {
    control.ariaBusy = null;
  }
}

export function navigateTo(path, parameters = {}) {
  const next = resolveURL(path);
  Object.entries(parameters).forEach(([name, value]) => (value ? next.searchParams.set(name, value) : next.searchParams.delete(name)));
  location.assign(next);
}

// isStored reports whether a resource exists.
export const isStored = async (path) => (await fetch(resolveURL(path), {method: "HEAD"})).status !== 404;

// encodeFields returns the query string of the [name, value] pairs that have a value.
export const encodeFields = (pairs) => String(new URLSearchParams([...pairs].filter(([, value]) => value !== "")));

// runCall sends the request in the data attributes of element, and then downloads the reply or opens the next page.
export async function runCall(element) {
  const {method, path, body, accept, confirm: question, saveAs, next, nextId} = element.dataset;
  if (question && !confirm(question)) return;
  const reply = await sendRequest(path, {method, body, headers: {"Content-Type": "application/json", Accept: accept ?? "application/json"}});
  if (saveAs) {
    const href = URL.createObjectURL(await reply.blob());
    Object.assign(document.createElement("a"), {href, download: saveAs}).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } else if (next) {
    navigateTo(next, nextId === undefined ? {} : {id: (await reply.json()).id});
  } else {
    location.reload();
  }
}
