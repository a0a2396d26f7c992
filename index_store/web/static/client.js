// Search, keyboard and error handling, shared by the pages and the embedded dialog.

const DEBOUNCE_MS = 60;
const COMPOSITION_DEBOUNCE_MS = 300;
const WAITING_MS = 400;
const TIMEOUT_MS = 10_000;
const DWELL_MS = 2000;
const MIN_RTL_WORD_SHARE = 0.4;

export const buildUrl = (path, fields = {}) => new URL(`../${path}?${new URLSearchParams(fields)}`, import.meta.url);
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The same rule as get_direction in rendering.py. dir="auto" considers only the first letter.
export function getDirection(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const rtlWords = words.filter((word) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/.test(word));
  return rtlWords.length > words.length * MIN_RTL_WORD_SHARE ? "rtl" : "ltr";
}

// Runs one request at a time: a new one supersedes the previous one, with its deferred actions.
export class RequestRunner {
  #controller = null;
  #actions = [];

  // `parse` converts a response's text to { value } or { error }. It may throw.
  constructor({ parse, onWaiting, onError }) {
    Object.assign(this, { parse, onWaiting, onError });
  }

  get hasDeferredActions() {
    return this.#actions.length > 0;
  }

  cancel() {
    this.#controller?.abort();
    this.#controller = null;
    this.#actions = [];
  }

  // Calls `action` once the current request is rendered, so that keys never act on stale results.
  defer(action) {
    if (this.#controller) this.#actions.push(action);
    else action();
  }

  // Returns the parsed value, or null if the request failed or was superseded.
  async run(url, render, delayMs = 0) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    if (delayMs) await new Promise((resolve) => setTimeout(resolve, delayMs));
    if (signal.aborted) return null;
    const { value = null, error } = await this.#fetchResult(url, signal);
    if (signal.aborted) return null;
    const actions = this.#actions.splice(0);
    this.#controller = null;
    this.onWaiting(false);
    if (error) {
      this.onError(error);
      return null;
    }
    render(value);
    for (const action of actions) action();
    return value;
  }

  async #fetchResult(url, signal) {
    const timeout = new AbortController();
    const timers = [
      setTimeout(() => signal.aborted || this.onWaiting(true), WAITING_MS),
      setTimeout(() => timeout.abort(), TIMEOUT_MS),
    ];
    try {
      const response = await fetch(url, { signal: AbortSignal.any([signal, timeout.signal]) });
      return this.parse(await response.text());
    } catch {
      const cause = timeout.signal.aborted ? "is taking too long to answer" : "can’t be reached";
      return { error: `The search server ${cause}. Try again in a moment.` };
    } finally {
      timers.forEach(clearTimeout);
    }
  }
}

// Calls `onRead` once the visitor dwells on the results or opens one, and logs that query once.
export class ReadTracker {
  #timer;
  #fields = null;
  #loggedQuery = "";

  constructor({ isLogEnabled, onRead = () => {} }) {
    Object.assign(this, { isLogEnabled, onRead });
  }

  start(fields, isComposing = false) {
    this.cancel();
    this.#fields = new URLSearchParams(fields);
    if (!isComposing) this.#timer = setTimeout(() => this.markRead(), DWELL_MS);
  }

  cancel() {
    clearTimeout(this.#timer);
    this.#fields = null;
  }

  // Records `query` as logged. Returns false if it is empty or was the last one logged.
  claimQuery(query) {
    const isNew = Boolean(query?.trim()) && query !== this.#loggedQuery;
    if (isNew) this.#loggedQuery = query;
    return isNew;
  }

  markRead() {
    const fields = this.#fields;
    if (!fields) return;
    this.cancel();
    this.onRead();
    if (!this.isLogEnabled || !this.claimQuery(fields.get("q"))) return;
    fields.set("log", 1);
    fields.set("limit", 0);
    fetch(buildUrl("api/search", fields), { keepalive: true }).catch(() => {});
  }
}

// Calls `search(delayMs, isComposing)` on each edit. Android keyboards compose every word, so
// composition only lengthens the delay.
export function bindSearchInput(input, search) {
  const handleEdit = ({ isComposing = false }) => {
    input.dir = getDirection(input.value);
    search(isComposing ? COMPOSITION_DEBOUNCE_MS : DEBOUNCE_MS, isComposing);
  };
  input.addEventListener("input", handleEdit);
  input.addEventListener("compositionend", handleEdit);
}

// Safari ends the composition before the keydown that confirms it, which has keyCode 229.
export const isCompositionKey = (event) => event.isComposing || event.keyCode === 229;

// Ctrl-K or ⌘K. On a layout without Latin letters, the physical key counts.
export function isSearchShortcut({ ctrlKey, metaKey, altKey, shiftKey, key = "", code }) {
  if (!(ctrlKey || metaKey) || altKey || shiftKey) return false;
  return /^[ -~]$/.test(key) ? key.toLowerCase() === "k" : code === "KeyK";
}

// Defers the arrow keys and Enter until `runner` has rendered. Without `open`, Enter is native.
export function handleResultKey(event, runner, { move, open }) {
  if (isCompositionKey(event) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const action = step ? () => move(step) : event.key === "Enter" && open;
  if (!action) return;
  event.preventDefault();
  runner.defer(action);
}
