// Building elements and formatting values. Strings only ever become text nodes.

/** @typedef {Node | string} Child */
/** @template Row @typedef {[heading: string, read: (row: Row) => Child | Child[], style?: string]} Column */

const LINES_SHOWN = 20;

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

/** Replaces only what differs, so that a selection survives. @param {Node} parent @param {Node[]} wanted */
function update(parent, wanted) {
  const present = [...parent.childNodes];
  for (const [index, node] of wanted.entries()) {
    const old = present[index];
    if (!old) parent.appendChild(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) update(old, [...node.childNodes]);
    else old.replaceWith(node);
  }
  for (const old of present.slice(wanted.length)) old.remove();
}

/** The keyboard stays on its link, even if that moves to another row. @param {string} id @param {Child[]} children */
export function show(id, ...children) {
  const [element, focused] = [byId(id), document.activeElement];
  update(element, [...html("div", {}, ...children).childNodes]);
  if (focused instanceof HTMLAnchorElement && !focused.isConnected) {
    [...element.querySelectorAll("a")].find((link) => link.href === focused.href)?.focus({ preventScroll: true });
  }
}

/** @param {Child} heading @param {Child[]} children */
export const card = (heading, ...children) => html("section", { class: "card" }, html("h3", {}, heading), ...children);

/** @param {Child[]} children */
export const remark = (...children) => html("p", { class: "quiet" }, ...children);

/** @param {string} text */
export const command = (text) => html("code", {}, text);

/** A phone shows a `wide` table's rows as blocks. @template Row @param {Row[]} rows @param {Column<Row>[]} columns */
export function table(rows, columns, kind = "") {
  const headings = columns.map(([heading, , style = ""]) => html("th", { class: style, scope: "col" }, heading));
  const cells = (/** @type {Row} */ row) =>
    columns.map(([heading, read, style = ""]) =>
      html("td", { class: style, "data-label": heading }, ...[read(row)].flat()),
    );
  const body = html("tbody", {}, ...rows.map((row) => html("tr", {}, ...cells(row))));
  return html("table", { class: kind }, html("thead", {}, html("tr", {}, ...headings)), body);
}

/** @param {Child[][]} parts */
export const joined = (parts, gap = " · ") => parts.flatMap((part, index) => (index > 0 ? [gap, ...part] : part));

/** @param {Child[][]} lines */
export function firstOf(lines, total = lines.length) {
  const first = lines.slice(0, LINES_SHOWN);
  return total > first.length ? [...first, [`${count(total - first.length)} more`]] : first;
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

/** @param {string} time */
export const utc = (time) => html("time", { datetime: time }, time.replace(/T(.{8}).*/, " $1 UTC"));

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} word */
export const spaced = (word) => word.replaceAll("_", " ");
