// Searching as you type, with the query in the URL, and moving through results by keyboard.

import {
  ReadTracker,
  bindSearchInput,
  getDirection,
  handleResultKey,
  isCompositionKey,
  isSearchShortcut,
} from "./client.js";
import { getFormFields, loadPage, runner } from "./live.js";
import { addHistoryEntry } from "./searches.js";

const FILTER_DEBOUNCE_MS = 60;

const form = document.getElementById("search");
const input = document.getElementById("q");
const getResults = () => document.getElementById("results");
const tracker = new ReadTracker({ isLogEnabled: "queryLog" in form.dataset, onRead: saveSearch });
// While true, the URL is replaced, so that keystrokes do not each add a history entry.
let isDraft = false;

function buildPageUrl(fields, isLogged = true) {
  const url = new URL(form.action);
  url.search = fields;
  url.searchParams.delete("log");
  if (!isLogged) url.searchParams.set("log", 0);
  return url;
}

function updateResults(fields, { draft = false, isSubmitted = false, isComposing, delayMs, onLoad } = {}) {
  tracker.cancel();
  const isLogged = isSubmitted && tracker.claimQuery(fields.get("q"));
  const updateHistory = (page) => {
    const url = buildPageUrl(fields);
    if (url.href !== location.href) history[isDraft ? "replaceState" : "pushState"](null, "", url);
    isDraft = draft;
    if (draft) tracker.start(fields, isComposing);
    else saveSearch();
    onLoad?.(page);
  };
  loadPage(buildPageUrl(fields, isLogged), { delayMs, onLoad: updateHistory });
}

function saveSearch() {
  isDraft = false;
  const { total, partial } = getResults().dataset;
  if (!total || "simple" in form.dataset) return;
  const fields = new URLSearchParams(location.search);
  if (partial) fields.set("partial", 1); // also when the server chose to complete the last word
  addHistoryEntry(fields, Number(total));
}

function copyFields(page) {
  for (const field of form.querySelectorAll(":is(input, select)[id]")) {
    field.value = page.getElementById(field.id)?.value ?? "";
  }
  input.dir = getDirection(input.value);
}

function getSearchFields(isPartial) {
  const fields = getFormFields(form);
  if (input.value) fields.delete("similar");
  if (input.value && isPartial) fields.set("partial", 1);
  return fields;
}

function moveFocus(step) {
  const targets = [input, ...document.querySelectorAll(".hit .title")];
  const current = document.activeElement.closest(".hit")?.querySelector(".title") ?? input;
  targets[targets.indexOf(current) + step]?.focus();
  tracker.markRead();
}

bindSearchInput(input, (delayMs, isComposing) => {
  updateResults(getSearchFields(true), { draft: true, delayMs, isComposing });
});

form.addEventListener("input", ({ target }) => {
  if (target === input) return;
  tracker.markRead();
  isDraft ||= target.tagName === "INPUT" && target.value.length > 1;
  const isPartial = new URLSearchParams(location.search).has("partial");
  updateResults(getSearchFields(isPartial), { delayMs: FILTER_DEBOUNCE_MS });
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  updateResults(getSearchFields(false), { isSubmitted: true });
});

document.addEventListener("auxclick", ({ target }) => target.closest("a") && tracker.markRead());

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  const opensNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!("inPlace" in link.dataset) || opensNewTab) return tracker.markRead();
  event.preventDefault();
  const fields = new URLSearchParams(link.search);
  const isSubmitted = (fields.get("q") ?? "") !== input.value; // a completion or a suggestion
  if (!isSubmitted) tracker.markRead();
  const isPaging = link.closest(".paging");
  const onLoad = (page) => {
    copyFields(page);
    scrollTo(0, 0);
    (isPaging ? getResults() : input).focus({ preventScroll: true });
  };
  updateResults(fields, { isSubmitted, onLoad });
});

addEventListener("popstate", () => {
  tracker.cancel();
  isDraft = false;
  loadPage(buildPageUrl(location.search, false), { onLoad: copyFields });
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (isCompositionKey(event)) return;
  const isPlainKey = !(event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select"));
  if (isSearchShortcut(event) || (isPlainKey && (key === "/" || key === "Escape"))) {
    event.preventDefault();
    input.focus();
    input.select();
  } else if (target === input || target.closest("#results")) {
    const open = runner.hasDeferredActions && (() => document.activeElement.closest(".title")?.click());
    handleResultKey(event, runner, { move: moveFocus, open });
  }
});

if (new URLSearchParams(location.search).has("log")) history.replaceState(null, "", buildPageUrl(location.search));
tracker.claimQuery(input.defaultValue);
saveSearch();
