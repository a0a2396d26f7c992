// The list of earlier searches: reopen one, search within one, merge several.

import { buildUrl, formatCount, getDirection } from "./client.js";
import { announce } from "./live.js";
import { clearHistory, loadHistory } from "./searches.js";

const FILTERS = ["site", "path", "lang", "type"];

const list = document.getElementById("entries");
const mergeButton = document.getElementById("merge");
const getSelectedSearches = () => [...list.querySelectorAll(":checked")].map(({ value }) => JSON.parse(value));

// Converts URL parameters to the JSON form of the Python API's Search. Empty fields are omitted.
function buildSearch(fields) {
  const parseSearches = (name) => JSON.parse(fields.get(name) ?? "[]");
  const entries = [
    ["query", fields.get("q")],
    ...FILTERS.map((name) => [name, fields.get(name)]),
    ["within", [...fields.getAll("within").map((query) => ({ query })), ...parseSearches("all_of")]],
    ["any_of", parseSearches("any_of")],
    ["partial", fields.has("partial")],
  ];
  return Object.fromEntries(entries.filter(([, value]) => value === true || value?.length));
}

const getLabel = (search) => search.query ?? search.any_of?.map(getLabel).join(" or ") ?? String(search);

function renderEntry({ search: queryString, total, time }) {
  const fields = new URLSearchParams(queryString);
  const search = buildSearch(fields);
  const label = getLabel(search);
  const item = document.getElementById("entry").content.cloneNode(true);
  const set = (selector, values) => Object.assign(item.querySelector(selector), values);
  const scopes = [...(search.within ?? []), ...(search.query && search.any_of ? [{ any_of: search.any_of }] : [])];
  const notes = [
    formatCount(total, "result"),
    ...scopes.map((scope) => `within ${getLabel(scope)}`),
    ...FILTERS.filter((name) => search[name]).map((name) => `${name}:${search[name]}`),
    new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ];
  set("input", { value: JSON.stringify(search), ariaLabel: `Merge ${label}` });
  set(".reopen", { textContent: label, dir: getDirection(label), href: buildUrl("", fields) });
  set("small", { textContent: notes.join(" · ") });
  set(".within", { href: buildUrl("", { all_of: JSON.stringify([search]) }), ariaLabel: `Search within ${label}` });
  return item;
}

function renderHistory() {
  const entries = loadHistory();
  list.replaceChildren(...entries.map(renderEntry));
  mergeButton.disabled = true;
  document.getElementById("actions").hidden = !entries.length;
  document.getElementById("no-entries").hidden = entries.length > 0;
}

list.addEventListener("change", () => {
  mergeButton.disabled = getSelectedSearches().length < 2;
});

mergeButton.addEventListener("click", () => {
  location.assign(buildUrl("", { any_of: JSON.stringify(getSelectedSearches()) }));
});

document.getElementById("clear").addEventListener("click", () => {
  clearHistory();
  renderHistory();
  announce("The history is cleared.");
  document.querySelector("#no-entries a").focus();
});

addEventListener("pageshow", ({ persisted }) => persisted && renderHistory());
renderHistory();
