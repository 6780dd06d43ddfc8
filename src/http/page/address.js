// A view's address is `#name?query`. It is in the fragment, so ids stay out of a proxy's log of the page.

import { html, name, remark } from "./dom.js";

/** @import { Item, Page } from "./api.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} View
 * @property {(query: URLSearchParams) => string} title
 * @property {(query: URLSearchParams) => Promise<Child[]>} read
 */

export function here() {
  const [view = "", ...query] = location.hash.slice(1).split("?");
  return { view, query: new URLSearchParams(query.join("?")) };
}

/** @param {string} view @param {Record<string, string>} parameters */
export function address(view, parameters) {
  // Chat and mail programs take a last dot for the sentence's.
  const query = String(new URLSearchParams(parameters)).replace(/\.$/, "%2E");
  return query ? `#${view}?${query}` : `#${view}`;
}

/** @param {string} view @param {Record<string, string>} parameters @param {Child[]} children */
export const link = (view, parameters, ...children) => html("a", { href: address(view, parameters) }, ...children);

/** @param {"order" | "sku" | "customer"} view @param {string} id */
export const linkTo = (view, id) => link(view, { id }, name(id));

/** @param {string | null} location */
export const at = (location) => (location && location !== "default" ? [" at ", name(location)] : []);

/** @param {Item} item */
export const item = ({ sku, location }) => [linkTo("sku", sku), ...at(location)];

/**
 * A card with one page of a list, and links to the first and the next.
 * @template Row
 * @param {string} heading @param {Page<Row>} page @param {string} cursor the parameter that takes `page.next`
 * @param {(rows: Row[]) => Child} describe @param {string} whenEmpty
 */
export function paged(heading, { rows, next }, cursor, describe, whenEmpty) {
  const { view, query } = here();
  const { [cursor]: position, ...others } = Object.fromEntries(query);
  const links = [
    ...(position === undefined ? [] : [link(view, others, "First page")]),
    ...(next === null
      ? []
      : [html("a", { href: address(view, { ...others, [cursor]: String(next) }), rel: "next" }, "Next page")]),
  ];
  return html(
    "section",
    { class: "card" },
    html("h3", { "data-cursor": cursor, tabindex: -1 }, heading),
    rows.length > 0 ? describe(rows) : remark(position === undefined ? whenEmpty : "There are no more."),
    ...(links.length > 0 ? [html("p", { class: "pages" }, ...links)] : []),
  );
}
