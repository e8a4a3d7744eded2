// Draws the convergence chart of a running fit.

import {resolveURL, selectAll, selectOne, showError} from "./requests.js";

function drawConvergence(starts, count) {
  const latest = starts.at(-1), last = latest.at(-1), steps = starts.flat();
  const values = steps.map((step) => step.value);
  const low = Math.min(...values), high = Math.max(...values);
  const first = Math.min(...starts.map((start) => start[0].iteration)), end = Math.max(...starts.map((start) => start.at(-1).iteration));
  const formatPoint = (step) => `${1000 * (step.iteration - first) / (end - first || 1)},${98 - 96 * (step.value - low) / (high - low || 1)}`;
  const path = (start) => `M${start.map(formatPoint).join("L")}h0`;
  selectOne("#earlier").setAttribute("d", starts.slice(0, -1).map(path).join(""));
  selectOne("#latest").setAttribute("d", path(latest));
  const shown = {value: last.value, iteration: last.iteration, starts: count, low, high, rows: last.rows ?? "all"};
  for (const [id, value] of Object.entries(shown)) {
    selectOne(`#${id}`).textContent = value.toLocaleString("en", {maximumSignificantDigits: 8});
  }
}

export function watchJob(section) {
  const maxRestarts = 12, maxPoints = 1000;
  const events = new EventSource(resolveURL(section.dataset.events));
  let starts = [], count = 0, isDrawScheduled = false;
  events.addEventListener("iteration", ({data}) => {
    const step = JSON.parse(data);
    // Objectives are sums over rows, so those of a sample and of the full data cannot share an axis.
    if (step.rows !== starts.at(-1)?.at(-1).rows) starts = [];
    if (!(step.iteration > starts.at(-1)?.at(-1).iteration)) {
      starts = [...starts.slice(1 - maxRestarts), []];
      count++;
    }
    const start = starts.at(-1);
    if (start.length === maxPoints) { // keeps a point for each bucket of iterations
      const bucketWidth = (step.iteration - start[0].iteration) / (maxPoints / 2);
      const getBucket = (point) => Math.ceil((point.iteration - start[0].iteration) / bucketWidth);
      start.splice(0, maxPoints, ...start.filter((point, i) => i === 0 || getBucket(point) > getBucket(start[i - 1])));
    }
    start.push(step);
    if (isDrawScheduled) return;
    isDrawScheduled = true;
    setTimeout(() => {
      isDrawScheduled = false;
      Object.assign(selectOne("h1 .status"), {className: "status running", textContent: "running"});
      drawConvergence(starts, count);
    }, 100);
  });
  events.addEventListener("done", () => {
    events.close();
    location.reload();
  });
  events.addEventListener("open", () => selectAll(".transient").forEach((note) => note.remove()));
  events.addEventListener("error", () => {
    if (!selectOne(".transient")) showError(section, "The connection to the service was lost. The fit resumes when the service is available.");
    if (events.readyState === EventSource.CLOSED) setTimeout(() => watchJob(section), 3000);
  });
}
