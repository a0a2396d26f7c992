// The history of searches. It is kept in localStorage, and never sent.

const STORAGE_KEY = `sitesift:${new URL("..", import.meta.url).pathname}`;
const MAX_ENTRIES = 100;

export function loadHistory() {
  try {
    return [...JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]")];
  } catch {
    return [];
  }
}

export function addHistoryEntry(fields, total) {
  const storedFields = new URLSearchParams([...fields].filter(([name, value]) => value && !["offset", "log"].includes(name)));
  const search = storedFields.toString();
  const stripPartial = (text) => text.replace("&partial=1", "");
  const others = loadHistory().filter((entry) => stripPartial(entry.search) !== stripPartial(search));
  const entries = [{ search, total, time: Date.now() }, ...others].slice(0, MAX_ENTRIES);
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(entries));
  } catch {
    // Storage is full or forbidden. Searching works without it.
  }
}

export function clearHistory() {
  localStorage.removeItem(STORAGE_KEY);
}
