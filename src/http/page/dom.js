// Building elements and formatting values. Strings only ever become text nodes.

/** @typedef {Node | string} Child */

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {Element} E
 * @param {E} element @param {Record<string, string | number>} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves what has not changed alone, so that a selection survives. @param {string} id @param {Child[]} children */
export function show(id, ...children) {
  const element = byId(id);
  const wanted = fill(/** @type {Element} */ (element.cloneNode()), {}, children);
  if (!element.isEqualNode(wanted)) element.replaceChildren(...wanted.childNodes);
}

/** A SKU or id, isolated so that right-to-left text cannot reorder its neighbours. @param {string} text */
export const name = (text) => html("bdi", {}, text);

/** @param {string} tone @param {string} text */
export const badge = (tone, text) => html("span", { class: "badge", "data-tone": tone }, text);

/** @param {number | null | undefined} value */
export const count = (value) => value?.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 }) ?? "–";

/** @param {number} seconds */
export function age(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** @param {number} ms */
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
