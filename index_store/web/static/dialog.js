// The dialog that embed.js loads. A shadow root isolates its styles from those of the host page.

import {
  ReadTracker,
  RequestRunner,
  bindSearchInput,
  buildUrl,
  formatCount,
  getDirection,
  handleResultKey,
  isSearchShortcut,
} from "./client.js";

const MAX_HITS = 8;
const MAX_CONTEXT_LENGTH = 30;
const FILTERS = ["site", "path", "lang"];

function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const renderKey = (name) => createElement("kbd", {}, name);
const input = createElement("input", {
  role: "combobox",
  placeholder: "Search this site",
  autocomplete: "off",
  autocapitalize: "off",
  spellcheck: "false",
  maxlength: "4096",
  enterkeyhint: "go",
  "aria-label": "Search",
  "aria-controls": "hits",
  "aria-expanded": "false",
});
const closeButton = createElement("button", { "aria-label": "Close" }, "Close");
const statusLine = createElement("p", { role: "status" });
const list = createElement("div", { id: "hits", role: "listbox", "aria-label": "Results", hidden: "" });
const allResultsLink = createElement("a", { hidden: "" }, "All results");
const hints = createElement("span", {}, renderKey("↓"), renderKey("↑"), " to move ", renderKey("Enter"), " to open");
const header = createElement("div", { class: "top" }, input, closeButton);
const footer = createElement("div", { class: "bottom" }, hints, allResultsLink);
const panel = createElement("div", {}, header, statusLine, list, footer);
const dialog = createElement("dialog", { "aria-label": "Search", lang: "en", dir: "ltr" }, panel);
const shortcut = /Mac|iP/.test(navigator.platform) ? "⌘ K" : "Ctrl K";
const openButton = createElement("button", { class: "opener", hidden: "" }, "Search ", renderKey(shortcut));
const tracker = new ReadTracker({ isLogEnabled: true });
const runner = new RequestRunner({ parse: parseResults, onWaiting: showWaiting, onError: showError });
let scriptDataset = {};
let selectedIndex = 0;

function parseResults(text) {
  const value = JSON.parse(text);
  return value.hits ? { value } : { error: value.error ?? "The search server sent no results." };
}

function showWaiting(isWaiting) {
  dialog.classList.toggle("waiting", isWaiting);
  if (isWaiting) statusLine.textContent = "Searching…";
}

function showError(message) {
  showHits([], message);
  console.error(`sitesift: ${message} Is it running, and with --allow-origin ${location.origin}?`);
}

function openDialog(event) {
  event.preventDefault();
  if (!dialog.open) dialog.showModal();
  input.select();
}

// Returns alternating plain and matched parts. Marks count code points.
function splitSnippet({ snippet, marks }) {
  const codePoints = [...snippet];
  const offsets = [0, ...marks.flat()];
  return offsets.map((start, index) => codePoints.slice(start, offsets[index + 1]).join(""));
}

// The same rule as build_match_url in rendering.py.
function buildMatchUrl(hit) {
  if (hit.section) return hit.section.url;
  if (!hit.marks.length || !["html", "text"].includes(hit.type) || hit.url.includes("#")) return hit.url;
  const encodeTerm = (text) => encodeURIComponent(text).replaceAll("-", "%2D");
  const listWords = (text) => text.replaceAll("…", " ").trim().split(/\s+/);
  const encodeContext = (word) => ([...word].length <= MAX_CONTEXT_LENGTH ? encodeTerm(word) : "");
  const [before, match, ...after] = splitSnippet(hit);
  const prefix = encodeContext(listWords(before).at(-1));
  const suffix = encodeContext(listWords(after.join(""))[0]);
  const term = encodeTerm(match);
  return `${hit.url}#:~:text=${prefix && `${prefix}-,`}${term}${suffix && `,-${suffix}`}&text=${term}`;
}

function renderOption(hit, index) {
  const title = hit.short_title || hit.url;
  const section = [hit.title, title].includes(hit.section?.title) ? "" : hit.section?.title;
  const snippet = splitSnippet(hit).map((text, part) => (part % 2 ? createElement("mark", {}, text) : text));
  const details = [
    hit.pinned && "Pinned",
    hit.index,
    hit.type !== "html" && hit.type.toUpperCase(),
    hit.last_modified.slice(0, 10),
    hit.alternates.length && formatCount(hit.alternates.length, "other version"),
  ];
  return createElement(
    "a",
    { id: `hit-${index}`, role: "option", href: buildMatchUrl(hit) },
    createElement("strong", { dir: getDirection(title) }, title),
    section ? createElement("small", { dir: getDirection(section) }, `# ${section}`) : "",
    createElement("span", { dir: getDirection(hit.snippet) }, ...snippet),
    createElement("small", { class: "details" }, details.filter(Boolean).join(" · ")),
  );
}

function selectOption(index) {
  const options = [...list.children];
  selectedIndex = (index + options.length) % options.length || 0;
  options.forEach((option, i) => option.setAttribute("aria-selected", i === selectedIndex));
  input.setAttribute("aria-activedescendant", options[selectedIndex]?.id ?? "");
}

function moveSelection(step) {
  selectOption(selectedIndex + step);
  list.children[selectedIndex]?.scrollIntoView({ block: "nearest" });
}

function showHits(hits, ...message) {
  statusLine.replaceChildren(...message);
  list.replaceChildren(...hits.map(renderOption));
  list.hidden = allResultsLink.hidden = !hits.length;
  list.scrollTop = 0;
  input.setAttribute("aria-expanded", hits.length > 0);
  selectOption(0);
}

function renderSuggestion(suggestion) {
  const button = createElement("button", { dir: getDirection(suggestion) }, suggestion);
  button.addEventListener("click", () => {
    input.value = suggestion;
    input.focus();
    runSearch();
  });
  return [" Did you mean ", button, "?"];
}

function runSearch(delayMs, isComposing) {
  tracker.cancel();
  if (!input.value.trim()) {
    runner.cancel();
    showWaiting(false);
    return showHits([]);
  }
  const filters = FILTERS.filter((name) => scriptDataset[name]).map((name) => [name, scriptDataset[name]]);
  const fields = { q: input.value, partial: 1, ...Object.fromEntries(filters) };
  const render = ({ query, total, corrected, suggestion, hits }) => {
    const count = `${formatCount(total, "result")}${corrected ? ` for “${corrected}”` : ""}.`;
    const advice = suggestion ? renderSuggestion(suggestion) : total ? [] : [" Try other words."];
    allResultsLink.href = buildUrl("", fields);
    showHits(hits, total ? count : `No results for “${query}”.`, ...advice);
    tracker.start(fields, isComposing);
  };
  runner.run(buildUrl("api/search", { ...fields, limit: MAX_HITS }), render, delayMs);
}

// Logs the search, also if it has no hits. Then opens the selected hit, or retries if there is none.
function submitSearch() {
  tracker.markRead();
  if (list.hidden) runSearch();
  else if (dialog.open) list.children[selectedIndex].click();
}

bindSearchInput(input, runSearch);
input.addEventListener("keydown", (event) => {
  handleResultKey(event, runner, { move: moveSelection, open: submitSearch });
});
// Events are retargeted to the shadow host, so the host page would treat them as its shortcuts.
dialog.addEventListener("keydown", (event) => event.stopPropagation());
dialog.addEventListener("auxclick", ({ target }) => target.closest("a") && tracker.markRead());
dialog.addEventListener("click", ({ target }) => {
  if (target.closest("a")) tracker.markRead();
  if (target === dialog || target === closeButton || target.closest("a")) dialog.close();
});
dialog.addEventListener("close", () => tracker.cancel());
openButton.addEventListener("click", openDialog);

// `dataset` is that of the script tag. It is read for each search, so the host page may change it.
export function installDialog(dataset) {
  if (document.readyState === "loading") {
    return document.addEventListener("DOMContentLoaded", () => installDialog(dataset));
  }
  scriptDataset = dataset;
  const host = createElement("sitesift-search", {});
  const sheets = ["theme", "embed"].map((name) =>
    createElement("link", { rel: "stylesheet", href: new URL(`${name}.css`, import.meta.url) }),
  );
  sheets[1].onload = () => (openButton.hidden = document.querySelector("[data-sitesift]") !== null);
  host.attachShadow({ mode: "open" }).append(...sheets, openButton, dialog);
  document.body.append(host);
  document.addEventListener("click", (event) => event.target.closest?.("[data-sitesift]") && openDialog(event));
  document.addEventListener("keydown", (event) => isSearchShortcut(event) && openDialog(event), { capture: true });
}
