const byId = (id) => document.getElementById(id);
const views = [...document.querySelectorAll(".view")];
const centre = { x: 0.5, y: 0.5 };
const ERROR_GAIN = 8;
let shown;

function errorMap(picture, reference) {
  const map = document.createElement("canvas");
  Object.assign(map, { width: picture.width, height: picture.height });
  const context = map.getContext("2d");
  context.drawImage(picture, 0, 0);
  context.globalCompositeOperation = "difference";
  context.drawImage(reference, 0, 0);
  context.globalCompositeOperation = "lighter";
  for (let gain = 1; gain < ERROR_GAIN; gain *= 2) context.drawImage(map, 0, 0);
  return map;
}

// Canvases count device pixels, so that 100% is one pixel of the picture to one of the screen.
function paint(id, picture, from = 0) {
  const canvas = byId(id), zoom = Number(byId("zoom").value);
  if (!from) {
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  }
  const context = canvas.getContext("2d"), edge = Math.round(from * canvas.width);
  const width = picture.width * zoom, height = picture.height * zoom;
  context.save();
  context.beginPath();
  context.rect(edge, 0, canvas.width, canvas.height);
  context.clip();
  context.imageSmoothingEnabled = false;
  const left = Math.round(canvas.width / 2 - centre.x * width);
  context.drawImage(picture, left, Math.round(canvas.height / 2 - centre.y * height), width, height);
  context.restore();
  context.fillStyle = "#fff";
  if (from) context.fillRect(edge - 1, 0, 1, canvas.height);
}

function draw() {
  paint("wiped", shown.left);
  paint("wiped", shown.right, Math.max(byId("wipe").value / 100, 1e-9));
  for (const id of ["first", "second"]) {
    paint(id, shown[id]);
    paint(`${id}-error`, shown[`${id}Error`]);
  }
}

function choose() {
  views.forEach((view, index) => (view.hidden = index !== byId("picture").selectedIndex));
  const layers = [...views[byId("picture").selectedIndex].querySelectorAll(".layers img")];
  const [left, right] = ["left", "right"].map((id) => layers[byId(id).selectedIndex]);
  const truth = HAS_TRUTH && layers.at(-1);
  shown = { left, right, first: left, second: right };
  for (const [id, own, other] of [["first", "left", "right"], ["second", "right", "left"]]) {
    shown[`${id}Error`] = errorMap(shown[own], truth || shown[other]);
    byId(`${id}-name`).textContent = byId(own).value;
    const reference = truth ? "the truth" : byId(other).value;
    byId(`${id}-error-name`).textContent = `Difference of ${byId(own).value} from ${reference}, times ${ERROR_GAIN}`;
  }
  draw();
}

addEventListener("load", () => {
  for (const id of ["picture", "left", "right"]) byId(id).addEventListener("change", choose);
  for (const id of ["zoom", "wipe"]) byId(id).addEventListener("input", draw);
  addEventListener("resize", draw);
  for (const canvas of document.querySelectorAll("canvas")) {
    // A finger's movementX is not reliable, so the last place is kept.
    let last;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      last = event;
    });
    canvas.addEventListener("lostpointercapture", () => (last = undefined));
    canvas.addEventListener("pointermove", (event) => {
      if (event.pointerId !== last?.pointerId) return;
      const step = devicePixelRatio / Number(byId("zoom").value);
      const moved = (from, by, size) => Math.min(Math.max(from - (by * step) / size, 0), 1);
      centre.x = moved(centre.x, event.clientX - last.clientX, shown.left.width);
      centre.y = moved(centre.y, event.clientY - last.clientY, shown.left.height);
      last = event;
      draw();
    });
  }
  // On a dense screen, start as large as on a plain one.
  byId("zoom").value = 2 ** Math.min(Math.round(Math.log2(2 * Math.max(devicePixelRatio, 1))), 4);
  choose();
});
