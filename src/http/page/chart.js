// A value over the last minutes. The curve breaks where the value is unknown.

import { byId, clock, count, svg } from "./dom.js";

/** @typedef {{at: number, value: number | null}} Point */

const MARGIN = { left: 40, right: 8, top: 8, bottom: 22 };
const MINUTE = 60_000;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** The top of an axis with four round steps. @param {number} highest */
function axisTop(highest) {
  const step = Math.max(highest / 4, 1);
  const power = 10 ** Math.floor(Math.log10(step));
  return 4 * power * ([1, 2, 3, 4, 5, 6, 8].find((factor) => factor * power >= step) ?? 10);
}

/** The stretches between unknown values. @param {Point[]} points */
function stretches(points) {
  /** @type {{at: number, value: number}[][]} */
  const found = [[]];
  for (const { at, value } of points) {
    if (value === null) found.push([]);
    else found.at(-1)?.push({ at, value });
  }
  return found.filter((stretch) => stretch.length > 0);
}

export class Chart {
  /** @type {Point[]} */
  #points = [];
  /** @type {number | null} */
  #pointerX = null;
  #box;
  #label;

  /** @param {string} id @param {string} label */
  constructor(id, label) {
    this.#box = byId(id);
    this.#label = label;
    this.#box.addEventListener("pointermove", (event) => this.#point(event.clientX));
    this.#box.addEventListener("pointerleave", () => this.#point(null));
    new ResizeObserver(() => this.#draw()).observe(this.#box);
  }

  /** @param {Point[]} points oldest first */
  show(points) {
    this.#points = points;
    this.#draw();
  }

  /** @param {number | null} clientX */
  #point(clientX) {
    this.#pointerX = clientX === null ? null : clientX - this.#box.getBoundingClientRect().left;
    this.#draw();
  }

  #draw() {
    const [left, right] = [MARGIN.left, this.#box.clientWidth - MARGIN.right];
    const [top, bottom] = [MARGIN.top, this.#box.clientHeight - MARGIN.bottom];
    const end = this.#points.at(-1)?.at ?? Date.now();
    const span = Math.max(end - (this.#points[0]?.at ?? end), MINUTE);
    const highest = axisTop(Math.max(0, ...this.#points.map((point) => point.value ?? 0)));
    const x = (/** @type {number} */ at) => right - ((end - at) / span) * (right - left);
    const y = (/** @type {number} */ value) => bottom - (value / highest) * (bottom - top);
    const picture = svg("svg", { role: "img", "aria-label": this.#label });

    for (const value of [0, 1, 2, 3, 4].map((step) => (highest * step) / 4)) {
      picture.append(
        svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, compact.format(value)),
      );
    }
    const every = [15_000, 30_000, MINUTE, 2 * MINUTE].find((gap) => x(end) - x(end - gap) > 80) ?? 5 * MINUTE;
    for (let at = Math.floor(end / every) * every; at > end - span; at -= every) {
      if (x(at) < right - 20) picture.append(svg("text", { x: x(at), y: bottom + 18, "text-anchor": "middle" }, clock(at)));
    }

    const known = stretches(this.#points);
    for (const stretch of known) {
      const curve = `M${stretch.map(({ at, value }) => `${x(at).toFixed(1)} ${y(value).toFixed(1)}`).join("L")}`;
      picture.append(
        svg("path", { class: "area", d: `${curve}V${bottom}H${x(stretch[0]?.at ?? end)}Z` }),
        svg("path", { class: "curve", d: `${curve}h0` }),
      );
    }

    const distance = (/** @type {Point} */ point) => Math.abs(x(point.at) - (this.#pointerX ?? right));
    const [marked] = known.flat().sort((a, b) => distance(a) - distance(b));
    if (marked) picture.append(svg("circle", { class: "dot", cx: x(marked.at), cy: y(marked.value), r: 4.5 }));
    if (marked && this.#pointerX !== null) {
      const onTheLeft = x(marked.at) < (left + right) / 2;
      const place = { x: x(marked.at) + (onTheLeft ? 10 : -10), y: Math.max(y(marked.value) - 10, top + 8) };
      const reading = `${count(marked.value)} at ${clock(marked.at)}`;
      picture.append(svg("text", { class: "reading", ...place, "text-anchor": onTheLeft ? "start" : "end" }, reading));
    }
    this.#box.replaceChildren(picture);
  }
}
