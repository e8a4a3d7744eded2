// Uploads a dropped or chosen file, as a dataset or as a model document.

import {waitForRefresh} from "./forms.js";
import {encodeFields, isStored, navigateTo, runAction, selectAll, selectOne, sendRequest} from "./requests.js";

const mediaTypes = {
  csv: "text/csv", tsv: "text/tab-separated-values", lines: "text/plain", json: "application/json",
  ndjson: "application/x-ndjson", jsonl: "application/x-ndjson", npy: "application/x-npy",
  parquet: "application/vnd.apache.parquet", xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};

const isNumber = (cell) => Number.isFinite(Number(cell));

// detectFormat returns the format of a file, and its delimiter if the service would not detect it. The extension of a
// text file is no evidence, so its content decides: lines with equally many cells and some numbers are a table.
async function detectFormat(file) {
  const extension = file.name.split(".").pop().toLowerCase(), sampleBytes = 1 << 16;
  if (extension !== "csv" && Object.hasOwn(mediaTypes, extension)) return {format: extension};
  const allLines = (await file.slice(0, sampleBytes).text()).split(/[\r\n]+/).slice(0, file.size > sampleBytes ? -1 : undefined);
  // The second half of a long sample is below any title or header.
  const lines = allLines.slice(allLines.length > 8 ? allLines.length / 2 : 0).map((line) => line.trim()).filter(Boolean);
  const splitLines = (delimiter) => lines.map((line) => line.replace(/"[^"]*"/g, "text").split(delimiter));
  const isRectangular = (rows) => rows.every((cells) => cells.length > 1 && cells.length === rows[0].length);
  const words = splitLines(/\s+/), hasNumbers = (cells) => (extension === "csv" ? cells.every(isNumber) : cells.some(isNumber));
  if (lines.length > 0 && [",", ";", "|", "\t"].map(splitLines).some(isRectangular)) return {format: "csv"};
  if (lines.length > 1 && isRectangular(words) && words.some(hasNumbers)) return {format: "csv", delimiter: "space"};
  const isTable = extension === "csv" || (lines.length > 0 && words.every((cells) => cells.length === 1));
  return {format: isTable ? "csv" : "lines"};
}

// deriveName returns a valid resource name for a file, without its extension and any @version.
const deriveName = (fileName) => fileName.replace(/(@\d+)?\.[^.]*$/, "").normalize("NFKD").replace(/\p{M}/gu, "")
  .replace(/[^A-Za-z0-9._]+/g, "-").replace(/^[-._]+|-+$/g, "").slice(0, 100) || "data";

async function findUnusedDatasetName(stem) {
  let name = stem;
  for (let suffix = 2; await isStored(`/v1/datasets/${name}`); suffix++) name = `${stem}-${suffix}`;
  return name;
}

async function uploadDataset(file, fields, stem = deriveName(file.name)) {
  const {format, charset, ...options} = {...(fields.format ? {} : await detectFormat(file)), ...fields};
  const dataset = await findUnusedDatasetName(stem), query = encodeFields(Object.entries(options));
  const type = mediaTypes[format] + (charset ? `; charset=${charset}` : "");
  await sendRequest(`/v1/datasets/${dataset}?${query}`, {method: "PUT", body: file, headers: {"Content-Type": type, "If-None-Match": "*"}});
  await waitForRefresh();
  const upload = encodeFields(Object.entries(fields));
  navigateTo(selectOne("#upload-target").dataset.next, {dataset, file: file.name, type, query, upload});
}

async function importModel(file, {name = deriveName(file.name)}) {
  const path = `/v1/models/${encodeURIComponent(name)}`;
  if (await isStored(`${path}/versions`) && !confirm(`A model called ${name} exists. Import the file as its new version?`)) return;
  const reply = await sendRequest(path, {method: "PUT", body: file, headers: {"Content-Type": "application/json"}});
  navigateTo("/console/model", {name: (await reply.json()).stored_as});
}

export function acceptFiles(zone) {
  const retryButton = selectOne("#retry", zone), upload = "import" in zone.dataset ? importModel : uploadDataset;
  const acceptFile = (file) => file && runAction(selectOne(".buttons", zone), async () => {
    if (file.size === 0) throw new Error(`The file ${file.name} is empty: it has 0 bytes.`);
    const controls = selectAll("[name]", zone).filter((control) => control.value.trim() !== "");
    try {
      await upload(file, Object.fromEntries(controls.map((control) => [control.name, control.value.trim()])));
    } catch (error) {
      selectAll("details", zone).forEach((details) => (details.open = true));
      Object.assign(retryButton, {hidden: false, textContent: `Upload ${file.name} again`, onclick: () => acceptFile(file)});
      throw error;
    }
  });
  selectOne("#file", zone).addEventListener("change", ({target}) => {
    acceptFile(target.files[0]);
    target.value = ""; // so that the same file can be chosen again after it is corrected
  });
  selectOne("#example", zone)?.addEventListener("click", ({target}) => runAction(target, async () => {
    const name = target.dataset.example, content = await (await sendRequest(`/console/files/${name}`)).blob();
    await uploadDataset(new File([content], name), {}, `example-${deriveName(name)}`);
  }));
  // The whole page accepts a drop, because the browser would open a file that is dropped outside the zone.
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", name === "dragover");
      if (name === "drop") acceptFile(event.dataTransfer.files[0]);
    });
  }
}
