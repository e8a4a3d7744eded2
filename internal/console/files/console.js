// The server renders every page and encodes every request. These modules send the requests, and insert responses as text.

import {watchJob} from "./convergence.js";
import {enableLiveUpdates, pollRegions, setFields} from "./forms.js";
import {runAction, runCall, selectAll, sendRequest, showError} from "./requests.js";
import {acceptFiles} from "./uploads.js";

// The clipboard API needs a secure context. Without one, the command is only selected.
async function copyCommand(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(command.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", ({target}) => {
  const button = target.closest("button");
  if (button?.dataset.path) runAction(button, () => runCall(button));
  if (button?.dataset.fields) runAction(button, () => setFields(button));
  if (button?.hasAttribute("data-copy")) runAction(button, () => copyCommand(button));
});

// showPlotError fetches a plot that failed to load again, for its error message.
function showPlotError(image) {
  if (!image.matches?.("figure:not([hidden]) img")) return;
  const figure = image.closest("figure");
  figure.hidden = true;
  const {pathname, search} = new URL(image.currentSrc || image.src);
  sendRequest(pathname + search)
    .then(() => "The plot did not load. Reload the page.", (error) => error.message)
    .then((message) => showError(figure, message));
}

document.addEventListener("error", ({target}) => showPlotError(target), true);
selectAll("figure img").filter((image) => image.complete && image.currentSrc && !image.naturalWidth).forEach(showPlotError);

selectAll(".upload").forEach(acceptFiles);
selectAll("form[data-live]").forEach(enableLiveUpdates);
selectAll("[data-events]").forEach(watchJob);
selectAll("[data-poll]").forEach(pollRegions);
