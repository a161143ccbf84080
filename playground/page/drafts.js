// What the user wrote, kept in the browser. A pipeline is { name, source, headers }; a draft also has `id` and `made`.
// Each draft has a key of its own, so that two tabs don't overwrite each other's.
const PREFIX = "pyplyne.draft.v1.";
const OPEN = "pyplyne.open";

/** Storage may be full or forbidden. */
function attempt(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export const isPipeline = (value) =>
  Boolean(value?.headers) && [value.name, value.source, ...Object.values(value.headers)].every((text) => typeof text === "string");

export const unsaved = new Map();

export function allDrafts() {
  const keys = attempt(() => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX))) ?? [];
  const stored = keys.map((key) => attempt(() => JSON.parse(localStorage.getItem(key)))).filter(isPipeline);
  return [...stored.filter(({ id }) => !unsaved.has(id)), ...unsaved.values()].sort((a, b) => b.made - a.made);
}

export function draftOf({ name, source, headers }) {
  return { name, source, headers: { ...headers }, made: Date.now(), id: crypto.getRandomValues(new Uint32Array(2)).join("-") };
}

export function save(draft) {
  unsaved.set(draft.id, draft);
  attempt(() => {
    localStorage.setItem(PREFIX + draft.id, JSON.stringify(draft));
    unsaved.delete(draft.id);
  });
}

export function remove({ id }) {
  unsaved.delete(id);
  attempt(() => localStorage.removeItem(PREFIX + id));
}

/** A reload opens what its tab had, and a new tab what was opened last. */
export const lastOpened = () => attempt(() => sessionStorage.getItem(OPEN) ?? localStorage.getItem(OPEN));
export const rememberOpened = (id) => attempt(() => [sessionStorage, localStorage].forEach((storage) => storage.setItem(OPEN, id)));
