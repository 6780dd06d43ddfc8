// The worker's JSON. Addresses are relative, so that the page also works under a proxy's prefix.

/**
 * @typedef {{count: number, more: boolean, oldest_seconds: number | null}} Queue
 * @typedef {{severity: "attention" | "down", subject: string, message: string}} Problem
 * @typedef {{at_ms: number, entries: number | null, lag: number | null}} Sample
 *
 * @typedef {object} Status What MySQL knows is absent while it is away.
 * @property {string} pool
 * @property {"ok" | "attention" | "down"} health
 * @property {Problem[]} problems
 * @property {{name: string, up: boolean}[]} servers
 * @property {{topic: string, events: number, oldest_seconds: number | null}[] | null} lag
 * @property {boolean | null} catching_up
 * @property {{memory_bytes: number, connections: number} | null} redis
 * @property {"redis" | "mysql"} [mode]
 * @property {number} [epoch]
 * @property {string | null} [stop]
 * @property {number} [entries]
 * @property {number} [open_holds]
 * @property {{paused_until: string | null, recovery_grace_until: string | null}} [expiry]
 * @property {Queue} [overdue_holds]
 * @property {Queue} [unpublished]
 * @property {Queue} [awaiting_order]
 * @property {Queue} [open_dead_letters]
 * @property {Queue} [long_unshipped]
 * @property {Queue} [excess_shipments]
 * @property {{count: number}} [negative_items]
 *
 * @typedef {{sku: string, location: string | null}} Item A shipment or reduction may name no location.
 * @typedef {Record<"on_hand" | "reserved" | "sold" | "unshipped" | "available", number>} Counts
 * @typedef {{sku: string, location: string} & Counts} Stock
 * @typedef {{everywhere: number, partly: number}} SoldOutCounts
 * @typedef {{low: Stock[], sold_out: Stock[], sold_out_skus: SoldOutCounts}} Scarce
 * @typedef {{sku: string, locations: number, sold_out_locations: number, reserved: number, sold: number}} SoldOut
 * @typedef {{name: string, per_customer: number}} Limit
 * @typedef {Limit & {sku_count: number, first_skus: string[]}} LimitSummary
 *
 * @typedef {"noted" | "awaiting_order" | "reserved" | "rejected" | "expired" | "released" | "accepted" | "confirmed"
 *   | "refund_due"} OrderStatus
 * @typedef {"insufficient_stock" | "unknown_sku" | "customer_limit" | "customer_required"} Denial
 * @typedef {Denial | "cancelled" | "timeout"} Reason
 *
 * @typedef {Item & {quantity: number, open?: number, gone?: number}} Line
 * @typedef {Item & {quantity: number, returned?: boolean, restock?: boolean}} Fact
 *
 * @typedef {object} Result One of format 1 lacks the optional fields.
 * @property {string} type
 * @property {OrderStatus} status
 * @property {OrderStatus | null} previous_status
 * @property {Reason | null} reason
 * @property {string} decided_at
 * @property {string | null} expires_at
 * @property {string | null} customer_id
 * @property {string | null} payment_id
 * @property {Line[]} items
 * @property {(Item & {requested: number, available: number, unknown?: "sku" | "location" | null})[]} shortages
 * @property {number} [revision]
 * @property {{id: string | null, items: Fact[] | null} | null} [operation]
 * @property {(Item & {quantity: number, kind: string})[]} [excess]
 * @property {string | null} [upstream_reason]
 * @property {Limit & {used: number} | null} [limit]
 *
 * @typedef {"malformed" | "unknown_type" | "invalid_field" | "too_large" | "conflict"} Code
 * @typedef {{topic: string, partition: number, offset: number}} Source
 * @typedef {{id: number, state: string, code: Code, message: string, source: Source, recorded_at: string}} Letter
 * @typedef {{count: number, code: Code, message: string, topic: string, first: string, last: string}} Cause
 *
 * @typedef {{order_id: string, status: OrderStatus | null, history: Result[], dead_letters?: Letter[]}} Order
 * @typedef {{order_id: string, status: OrderStatus, reason: Reason | null, decided_at: string}} OrderSummary
 * @typedef {{customer_id: string, limits: (Limit & {used: number})[], orders: Page<OrderSummary>}} Customer
 *
 * @typedef {object} Holder
 * @property {string} order_id
 * @property {string | null} customer_id
 * @property {string} expires_at
 * @property {{location: string, quantity: number}[]} items
 *
 * @typedef {object} Change
 * @property {string} change_id
 * @property {string} location
 * @property {{on_hand?: number, delta?: number, on_shelf?: number}} request
 * @property {number} on_hand
 * @property {number} on_hand_delta
 * @property {"stale" | "out_of_range" | null} reason
 * @property {string} decided_at
 *
 * @typedef {{sku: string, levels: Stock[], limit: Limit | null, holders: Page<Holder>, changes: Page<Change>}} Sku
 */

/** @template Row @typedef {{rows: Row[], next: string | number | null}} Page */

const TOKEN_KEY = "stockd-token";
const TIMEOUT_MS = 10_000;

/** The worker answered, with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {{error?: string, dead_letters?: Letter[]}} body */
  constructor(status, body) {
    super(body.error ?? `HTTP ${status}`);
    this.status = status;
    this.body = body;
  }
}

/** Keeps the token until the tab closes. @param {string} token */
export function rememberToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string} path */
async function get(path) {
  // A header takes bytes, one to a character.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(TOKEN_KEY) ?? ""));
  const headers = token ? { Authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.ok) return response.json();
  throw new Refusal(response.status, await response.json().catch(() => ({})));
}

/** @returns {Promise<Status>} */
export const getStatus = () => get("v1/status");

/** @returns {Promise<Sample[]>} */
export const getSamples = () => get("v1/samples");

/** @returns {Promise<Scarce>} */
export const getScarce = () => get("v1/scarce");

/**
 * Null if there is no such thing. Ids go in the query, as one such as ".." would be resolved out of a path.
 * @param {string} route @param {URLSearchParams} query
 */
const find = (route, query) =>
  get(`v1/${route}?${query}`).catch((error) => {
    if (!(error instanceof Refusal && error.status === 404)) throw error;
    // An order may be known only by its dead letters.
    const { dead_letters } = error.body;
    return dead_letters ? { order_id: query.get("id"), status: null, history: [], dead_letters } : null;
  });

/** @type {(query: URLSearchParams) => Promise<Order | null>} */
export const findOrder = (query) => find("orders", query);

/** @type {(query: URLSearchParams) => Promise<Sku | null>} */
export const findSku = (query) => find("skus", query);

/** @type {(query: URLSearchParams) => Promise<Customer | null>} */
export const findCustomer = (query) => find("customers", query);

/** @type {(query: URLSearchParams) => Promise<{counts: SoldOutCounts, skus: Page<SoldOut>}>} */
export const getSoldOut = (query) => get(`v1/sold-out?${query}`);

/** @type {(query: URLSearchParams) => Promise<Page<LimitSummary>>} */
export const getLimits = (query) => get(`v1/limits?${query}`);

/** @returns {Promise<{total: number, causes: Cause[]}>} */
export const getLetters = () => get("v1/dead-letters");
