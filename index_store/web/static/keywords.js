// Filters the stems on input. The selection is submitted with the form, so it survives filtering.

import { getFormFields, loadPage } from "./live.js";

const DEBOUNCE_MS = 100;

const form = document.getElementById("keywords");
const prefix = document.getElementById("prefix");
const searchButton = document.getElementById("search-selected");

function updateResults(submitter, offset, delayMs) {
  const fields = getFormFields(form, submitter);
  if (offset) fields.set("offset", offset);
  const url = `${form.action}?${fields}`;
  return loadPage(url, { delayMs, onLoad: () => history.replaceState(null, "", url) });
}

function updateSelectionCount() {
  const count = new Set(new FormData(form).getAll("stem")).size;
  searchButton.disabled = !count;
  searchButton.textContent = `Search for ${count || "the"} selected`;
}

form.addEventListener("input", ({ target }) => {
  updateSelectionCount();
  const isSameList = target.type === "checkbox";
  const offset = isSameList && document.getElementById("stems").dataset.offset;
  updateResults(null, offset, DEBOUNCE_MS);
});

form.addEventListener("submit", async (event) => {
  const { submitter } = event;
  if (submitter === searchButton) return;
  event.preventDefault();
  if (submitter?.name === "letter") prefix.value = submitter.value;
  await updateResults(submitter?.name === "offset" ? submitter : null);
  scrollTo(0, 0);
});

addEventListener("pageshow", updateSelectionCount);
updateSelectionCount();
