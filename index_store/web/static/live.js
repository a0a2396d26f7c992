// Fetches a page from the server, and replaces the current data-live elements with its own.
// All markup thus comes from the server's templates, which autoescape.

import { RequestRunner } from "./client.js";

const main = document.getElementById("main");

export const runner = new RequestRunner({ parse: parsePage, onWaiting: showWaiting, onError: showError });

// Returns the fetched document, or null if the request failed or was superseded.
export function loadPage(url, { delayMs, onLoad } = {}) {
  const render = (page) => {
    replaceLiveElements(page);
    onLoad?.(page);
  };
  return runner.run(url, render, delayMs);
}

function parsePage(text) {
  const page = new DOMParser().parseFromString(text, "text/html");
  if (page.querySelector("[data-live]")) return { value: page };
  const message = page.getElementById("error-message");
  if (!message) throw new Error("The response is not a sitesift page.");
  return { error: message.textContent };
}

function replaceLiveElements(page) {
  document.getElementById("error-notice")?.remove();
  const focused = document.activeElement.id;
  for (const part of page.querySelectorAll("[data-live]")) {
    const current = document.getElementById(part.id);
    // Keep unchanged elements, to preserve focus and selection.
    if (!current.isEqualNode(part)) current.replaceWith(document.importNode(part, true));
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = page.title;
  announce(document.querySelector("[data-announce]")?.textContent ?? "");
}

function showWaiting(isWaiting) {
  main.classList.toggle("waiting", isWaiting);
  if (isWaiting && document.getElementById("results")) announce("Searching…");
}

function showError(message) {
  document.getElementById("error-notice")?.remove();
  const notice = document.createElement("p");
  Object.assign(notice, { id: "error-notice", className: "notice", textContent: message });
  const results = document.getElementById("results");
  if (results) {
    results.replaceChildren(notice); // the old hits belong to another query
    delete results.dataset.total;
  } else {
    main.prepend(notice);
  }
  announce(message);
}

export function announce(message) {
  const announcer = document.getElementById("announcer");
  if (announcer.textContent !== message) announcer.textContent = message;
}

// Returns the form's non-empty fields.
export function getFormFields(form, submitter) {
  return new URLSearchParams([...new FormData(form, submitter)].filter(([, value]) => value));
}
