// Keeps the [data-region] elements of a page up to date, by fetching the page with the fields of its form as the query.

import {encodeFields, parseHTML, runAction, runCall, selectAll, selectOne, sendRequest, showError} from "./requests.js";

const typingDelayMilliseconds = 300, pollIntervalMilliseconds = 3000;

// clientAttributes holds state that only the browser knows.
const clientAttributes = ["aria-busy", "open"];

// patchNode makes node equal to updated in place, which preserves focus, scroll positions and a click in progress.
function patchNode(node, updated) {
  const isFailedPlot = node.nodeName === "FIGURE" && node.hidden;
  if (node.nodeName !== updated.nodeName || node.id !== updated.id || isFailedPlot) return node.replaceWith(updated);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== updated.nodeValue) node.nodeValue = updated.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...updated.getAttributeNames()]).difference(new Set(clientAttributes))) {
    if (!updated.hasAttribute(name)) node.removeAttribute(name);
    else if (node.getAttribute(name) !== updated.getAttribute(name)) node.setAttribute(name, updated.getAttribute(name));
  }
  if (node.type === "checkbox") node.checked = updated.checked;
  const children = [...node.childNodes].filter((child) => !child.classList?.contains("transient")), updatedChildren = [...updated.childNodes];
  updatedChildren.forEach((child, i) => (i < children.length ? patchNode(children[i], child) : node.append(child)));
  children.slice(updatedChildren.length).forEach((child) => child.remove());
}

const fetchPage = async (query) => parseHTML(await (await sendRequest(location.pathname + query)).text());
const patchRegions = (page) => selectAll("[data-region]").forEach((region) => patchNode(region, page.getElementById(region.id)));

// The regions are stale while editCount is above renderedEditCount.
let editCount = 0, renderedEditCount = 0, activeRefresh = null, refreshTimer;

// refreshRegions resolves once the regions match the latest edit of form. Concurrent calls share one request.
function refreshRegions(form) {
  clearTimeout(refreshTimer);
  if (renderedEditCount === editCount) return Promise.resolve();
  return (activeRefresh ??= (async () => {
    while (renderedEditCount !== editCount) {
      const requestedEditCount = editCount, query = `?${encodeFields(new FormData(form))}`, page = await fetchPage(query);
      if (requestedEditCount !== editCount) continue;
      selectAll(".transient").forEach((note) => note.remove());
      patchRegions(page);
      history.replaceState(null, "", query);
      renderedEditCount = requestedEditCount;
    }
  })().finally(() => (activeRefresh = null)));
}

// setFields sets fields of the page's form from the query string in the button's data-fields.
export async function setFields(button) {
  const form = selectOne("form[data-live]");
  new URLSearchParams(button.dataset.fields).forEach((value, name) => (form.elements[name].value = value));
  editCount++;
  await refreshRegions(form);
  selectOne("#timeline")?.scrollIntoView({block: "nearest"});
}

// submitForm sends the form's #command, if it has one. The refresh also detects a resource that it would now replace.
async function submitForm(form) {
  editCount++;
  await refreshRegions(form);
  const command = selectOne("#command", form);
  if (command && !("invalid" in command.dataset)) await runCall(command);
}

export function enableLiveUpdates(form) {
  const reportError = (error) => showError(form, error.message);
  document.addEventListener("input", ({target}) => {
    if (target.form !== form) return;
    if (target.name === "use") form.elements.picked.value = "yes";
    if (target.name === "kind") {
      selectAll("[data-kinds]").forEach((label) => (label.hidden = !label.dataset.kinds.split(" ").includes(target.value)));
    }
    editCount++;
    clearTimeout(refreshTimer);
    refreshTimer = setTimeout(() => refreshRegions(form).catch(reportError), target.type === "text" ? typingDelayMilliseconds : 0);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    runAction(event.submitter ?? form, () => submitForm(form));
  });
  // A click on a stale control is repeated after the refresh, so that it acts on the current fields.
  document.addEventListener("click", (event) => {
    const control = event.target.closest("[data-region] :is(a, button)");
    if (!control || renderedEditCount === editCount) return;
    event.preventDefault();
    event.stopPropagation();
    refreshRegions(form).then(() => control.isConnected && control.click(), reportError);
  }, true);
}

// waitForRefresh resolves once the regions match the page's form, if it has one.
export const waitForRefresh = () => refreshRegions(selectOne("form[data-live]"));

// pollRegions refreshes the regions periodically while the page is visible, and writes the outcome to indicator.
export async function pollRegions(indicator) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pollIntervalMilliseconds));
    if (document.hidden || renderedEditCount !== editCount) continue;
    try {
      const requestedEditCount = editCount, page = await fetchPage(location.search);
      if (requestedEditCount === editCount) patchRegions(page);
      Object.assign(indicator, {className: "aside", textContent: `Updated at ${new Date().toISOString().slice(11, 19)} UTC.`});
    } catch (error) {
      Object.assign(indicator, {className: "error", textContent: `This page is out of date: ${error.message}`});
    }
  }
}
