// The picture: zooming, panning, the wipe, and the chart's corners.
// A point is [x, y] as shares of the picture. A place is [x, y] in the canvas's device pixels.

import { element } from "./controls.js";
import { withClippingMarked } from "./histogram.js";

const MOST_ZOOM = 64, CLICK_SLACK = 4;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function onDrag(node, move, end = () => {}) {
  node.addEventListener("pointerdown", down => {
    if (down.button) return;
    node.setPointerCapture(down.pointerId);
    let last = down;
    const done = new AbortController();
    node.addEventListener("pointermove", event => { move(event, last); last = event; }, done);
    node.addEventListener("pointerup", event => end(event, down), done);
    node.addEventListener("lostpointercapture", () => done.abort(), done);
  });
}

// The point of a quadrilateral in perspective at (u, v), each from 0 to 1.
function projected([a, b, c, d], u, v) {
  const cross = (p, q) => p[0] * q[1] - p[1] * q[0];
  const skew = [0, 1].map(i => a[i] - b[i] + c[i] - d[i]);
  const [side, other] = [b, d].map(p => [p[0] - c[0], p[1] - c[1]]);
  const g = cross(skew, other) / cross(side, other), h = cross(side, skew) / cross(side, other);
  return [0, 1].map(i => (a[i] + (b[i] * (1 + g) - a[i]) * u + (d[i] * (1 + h) - a[i]) * v) / (1 + g * u + h * v));
}

export class Viewer {
  centre = [0.5, 0.5];
  zoom = null; // fits the whole picture
  wipe = null; // or the divider's share of the width
  corners = null;
  clipping = false;
  views = { current: null, reference: null };

  // `events` has moved(), hovered(point) and clicked(point).
  constructor(root, events) {
    this.events = events;
    [this.canvas, this.divider, this.handles] = ["#picture", "#divider", "#corners"].map(id => root.querySelector(id));
    new ResizeObserver(() => {
      const { width, height } = root.getBoundingClientRect();
      [this.canvas.width, this.canvas.height] = [width, height].map(side => Math.max(Math.round(side * devicePixelRatio), 1));
      this.#moved();
    }).observe(root);

    onDrag(this.canvas, (event, last) => this.#pan(this.#place(event), this.#place(last)), (event, down) => {
      const still = Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < CLICK_SLACK;
      if (still) this.#report(event, events.clicked);
    });
    this.canvas.onpointermove = event => event.buttons || this.#report(event, events.hovered);
    this.canvas.ondblclick = event => this.zoomTo(this.zoom ? null : 1, this.#place(event));
    root.addEventListener("wheel", event => {
      event.preventDefault();
      const lines = event.deltaMode ? 30 : 1, zoom = this.scale * 2 ** (-event.deltaY * lines / 240);
      // It stops at true pixels on the way past them.
      this.zoomTo((zoom - 1) * (this.scale - 1) < 0 ? 1 : zoom, this.#place(event));
    }, { passive: false });
    onDrag(this.divider, event => {
      this.wipe = clamp(this.#place(event)[0] / this.canvas.width, 0, 1);
      this.draw();
    });
    for (const index of [0, 1, 2, 3]) {
      const handle = this.handles.appendChild(element("div", { className: "corner" }));
      onDrag(handle, event => {
        this.corners[index] = this.#point(this.#place(event)).map(share => clamp(share, 0, 1));
        this.draw();
      });
    }
  }

  get window() { return [this.canvas.width, this.canvas.height]; }
  get size() { return this.views.current?.size ?? this.window; }
  get fitting() { return Math.min(...this.window.map((side, i) => side / this.size[i])); }
  get scale() { return this.zoom ?? this.fitting; }

  zoomTo(zoom, place = this.window.map(side => side / 2)) {
    const point = this.#point(place);
    this.zoom = zoom === 1 || zoom > Math.min(this.fitting, 1) ? Math.min(zoom, MOST_ZOOM) : null;
    this.#pan(place, this.#placeOf(point));
  }

  // What to ask for. The reference fills the same frame, even where its size differs.
  request(side) {
    const own = this.views[side]?.size ?? this.size;
    return { window: this.window, point: this.centre, zoom: this.zoom && this.zoom * this.size[0] / own[0] };
  }

  draw() {
    const context = this.canvas.getContext("2d"), [width, height] = this.window;
    context.reset();
    this.#drawView(context, this.views.current);
    this.divider.hidden = this.wipe === null;
    if (this.wipe !== null) {
      this.divider.style.left = `${100 * this.wipe}%`;
      context.save();
      context.rect(0, 0, Math.round(this.wipe * width), height);
      context.clip();
      context.clearRect(0, 0, width, height);
      this.#drawView(context, this.views.reference);
      context.restore();
    }
    this.handles.hidden = !this.corners;
    if (this.corners) this.#drawChart(context);
  }

  #drawView(context, view) {
    if (!view) return;
    this.#drawView(context, view.under);
    if (view.marked !== this.clipping) {
      view.canvas = new OffscreenCanvas(view.image.width, view.image.height);
      view.canvas.getContext("2d").putImageData(this.clipping ? withClippingMarked(view.image) : view.image, 0, 0);
      view.marked = this.clipping;
    }
    const [left, top, width, height] = view.box;
    const [x, y] = this.#placeOf([left / view.size[0], top / view.size[1]]);
    const scale = this.scale * this.size[0] / view.size[0];
    context.imageSmoothingEnabled = scale < 1 || view.image.width < width;
    context.drawImage(view.canvas, ...[x, y, width * scale, height * scale].map(Math.round));
  }

  #drawChart(context) {
    const places = this.corners.map(point => this.#placeOf(point));
    places.forEach(([x, y], index) => Object.assign(this.handles.children[index].style,
      { left: `${x / devicePixelRatio}px`, top: `${y / devicePixelRatio}px` }));
    const length = index => Math.hypot(...places[index].map((value, i) => value - places[0][i]));
    const [across, down] = length(1) >= length(3) ? [6, 4] : [4, 6];
    const outline = points => {
      context.moveTo(...points.at(-1));
      for (const point of points) context.lineTo(...point);
    };
    context.beginPath();
    outline(places);
    for (let patch = 0; patch < 24; patch++) {
      const u = patch % across, v = Math.floor(patch / across);
      outline([[0.3, 0.3], [0.7, 0.3], [0.7, 0.7], [0.3, 0.7]]
        .map(([du, dv]) => projected(places, (u + du) / across, (v + dv) / down)));
    }
    for (const [strokeStyle, lineWidth] of [["#000", 3], ["#fff", 1]]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke();
    }
  }

  #pan(to, from) {
    this.centre = this.centre.map((share, i) => {
      const span = this.size[i] * this.scale, half = Math.min(this.window[i] / span / 2, 0.5);
      return clamp(share - (to[i] - from[i]) / span, half, 1 - half);
    });
    this.#moved();
  }

  #moved() {
    this.draw();
    this.events.moved();
  }

  #report(event, listener) {
    const place = this.#place(event), point = this.#point(place);
    const side = this.wipe !== null && place[0] < this.wipe * this.canvas.width ? "reference" : "current";
    if (point.every(share => share >= 0 && share < 1)) listener(point, side);
  }

  #place(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [(event.clientX - left) * devicePixelRatio, (event.clientY - top) * devicePixelRatio];
  }

  // Where the picture's corner lies: on a whole pixel, so that 100% is never resampled.
  get #origin() {
    return this.centre.map((share, i) => Math.round(this.window[i] / 2 - share * this.size[i] * this.scale));
  }

  #placeOf(point) { return point.map((share, i) => this.#origin[i] + share * this.size[i] * this.scale); }
  #point(place) { return place.map((value, i) => (value - this.#origin[i]) / (this.size[i] * this.scale)); }
}
