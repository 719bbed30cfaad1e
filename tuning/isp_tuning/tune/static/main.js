// Joins the settings, the controls and the picture.

import { call, latest } from "./api.js";
import { element, StageList } from "./controls.js";
import { showHistogram } from "./histogram.js";
import { History } from "./history.js";
import { Viewer } from "./viewer.js";

const REFINE_AFTER_MS = { middle: 60, draft: 400 };
const FIRST_CORNERS = [[0.3, 0.3], [0.7, 0.3], [0.7, 0.7], [0.3, 0.7]];
const $ = id => document.getElementById(id);
const pressed = id => $(id).ariaPressed === "true";

function complain(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
}
addEventListener("unhandledrejection", event => complain(event.reason));

const start = await call("start").catch(error => { complain(error); throw error; });
const first = start.stages.map(([name, values]) => ({ name, values, on: true }));
const history = new History({ current: first, reference: structuredClone(first) }, changed);
const entries = stages => stages.filter(stage => stage.on).map(stage => [stage.name, stage.values]);
const current = () => entries(history.state.current);
const isUnsaved = () => JSON.stringify(current()) !== saved;
let saved = JSON.stringify(current()), reports = [], hovered = null, refining = null;

// One side's stages, and how many of them to run.
function settings(side = "current") {
  const stages = entries(history.state[side]);
  if (!$("until").value) return { stages };
  const [name, repeat] = JSON.parse($("until").value);
  const ends = stages.flatMap(([own], index) => own === name ? [index + 1] : []);
  return { stages, until: name === null ? 0 : ends[repeat] };
}

const sides = () => pressed("wipe") ? ["current", "reference"] : ["current"];
const request = side => ({ ...settings(side), ...viewer.request(side) });
const isFresh = side => viewer.views[side]?.asked === JSON.stringify(request(side));

// With a signal, it asks for the exact view. Aborting stops the server's work on it too.
async function load(side, signal = null) {
  const asked = request(side), view = await call("view", { ...asked, refine: Boolean(signal) }, signal);
  signal?.throwIfAborted();
  // Until the rest follows, a window's middle lies on what was shown before.
  const before = viewer.views[side], isPart = view.quality === "middle";
  const under = isPart && String(before?.size) === String(view.size) ? before.under ?? before : null;
  viewer.views[side] = Object.assign(view, { asked: JSON.stringify(asked), under });
  viewer.draw();
  if (side === "current" && !isPart) showHistogram(view.image, $("histogram"), $("clipped"));
}

function showQuality() {
  const has = quality => sides().some(side => viewer.views[side]?.quality === quality);
  $("zoom").value = `${Math.round(100 * viewer.scale)}%`;
  $("quality").value = !sides().every(isFresh) || has("middle") ? "working…"
    : has("draft") ? "draft: zoom in to judge noise and detail" : "exact";
}

function showFailure(error) {
  $("quality").value = "not up to date";
  complain(error);
}

function afterLoading() {
  // The reference's size, and with it its zoom, may only now be known.
  if (!sides().every(isFresh)) updatePicture();
  showQuality();
}

async function refine(signal) {
  const pause = Math.max(...sides().map(side => REFINE_AFTER_MS[viewer.views[side]?.quality] ?? 0));
  await new Promise(resolve => setTimeout(resolve, pause));
  try {
    signal.throwIfAborted();
    for (const side of sides()) if (viewer.views[side].refinable) await load(side, signal);
    afterLoading();
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
}

const updatePicture = latest(async () => {
  // Or its answer could arrive after a newer view, and replace it.
  refining?.abort();
  try {
    for (const side of sides()) if (!isFresh(side)) await load(side);
  } catch (error) {
    return showFailure(error);
  }
  afterLoading();
  refining = new AbortController();
  refine(refining.signal);
});

const updateControls = latest(async () => {
  const stages = history.state.current, report = await call("report", { stages: entries(stages) });
  if (stages !== history.state.current) return;
  reports = stages.map(stage => stage.on && { name: stage.name, ...report.stages.shift() });
  $("notices").replaceChildren(...report.notices.map(text => element("li", {}, text)));
  showControls();
});

const updatePixel = latest(async () => {
  if (!hovered) return;
  const pixel = await call("pixel", { ...settings(hovered.side), point: hovered.point }).catch(() => null);
  const numbers = values => values.map(value => Number.isInteger(value) ? value : value.toFixed(4)).join(", ");
  $("pixel").value = !pixel ? "" : `(${pixel.position.join(", ")}) ${pixel.domain}: ${numbers(pixel.values)}`
    + ` · raw (${pixel.photosite.join(", ")}) ${pixel.colour}: ${numbers(pixel.codes)}`;
});

function showControls() {
  const stages = history.state.current, chosen = $("until").value, names = current().map(([name]) => name);
  list.show(stages, stages.map((stage, index) => reports[index]?.name === stage.name ? reports[index] : undefined));
  const repeat = index => names.slice(0, index).filter(name => name === names[index]).length;
  $("until").replaceChildren(new Option("the result", ""), new Option("the raw", "[null,0]"),
    ...names.map((name, index) => new Option(`after ${name}`, JSON.stringify([name, repeat(index)]))));
  $("until").value = chosen;
  $("until").selectedIndex = Math.max($("until").selectedIndex, 0);
  $("undo").disabled = !history.canUndo;
  $("redo").disabled = !history.canRedo;
  $("save").classList.toggle("unsaved", isUnsaved());
}

async function changed() {
  complain(null);
  $("message").value = "";
  showControls();
  showQuality();
  await updatePicture();
  updatePixel();
  await updateControls();
}

// Replaces whatever sets a stage's effect, and keeps its other parameters.
function setValues(state, name, values, dropped) {
  const stage = state.current.find(each => each.on && each.name.toLowerCase() === name);
  if (!stage) throw new Error(`the pipeline has no ${name} stage to set`);
  for (const key of dropped) delete stage.values[key];
  Object.assign(stage.values, values);
}
const setGains = (state, gains) => setValues(state, "white_balance", { gains }, ["temperature", "tint", "spot"]);

function set(index, key, value, gesture) {
  history.change(({ current: stages }) => {
    const { name, values } = stages[index], lights = ["gains", "temperature", "spot"];
    // These exclude each other, so the last one that is touched stands.
    if (name === "white_balance" && lights.includes(key) && value !== undefined) {
      for (const other of lights) if (other !== key) delete values[other];
    }
    if (value === undefined) delete values[key]; else values[key] = value;
  }, gesture);
  showControls();
}

const list = new StageList($("stages"), {
  set,
  typed: async (index, key, text) => set(index, key, await call("value", { text })),
  toggle: index => history.change(state => { state.current[index].on = !state.current[index].on; }),
  endGesture: () => history.endGesture(),
});

const viewer = new Viewer($("viewer"), {
  moved() {
    showQuality();
    updatePicture();
  },
  hovered(point, side) {
    hovered = { point, side };
    updatePixel();
  },
  async clicked(point) {
    if (!pressed("picker")) return;
    const gains = await call("neutral", { ...settings(), point });
    complain(null);
    history.change(state => setGains(state, gains));
    $("picker").click();
  },
});

function onToggle(id, listener) {
  $(id).onclick = () => {
    $(id).ariaPressed = !pressed(id);
    listener(pressed(id));
    viewer.draw();
  };
}

async function fitChart(corners) {
  complain(null);
  $("chart-result").textContent = "fitting…";
  try {
    const fit = await call("chart", { ...settings(), corners });
    viewer.corners &&= fit.corners;
    viewer.draw();
    history.change(state => {
      setGains(state, fit.gains);
      setValues(state, "ccm", { matrix: fit.matrix }, ["hue_map"]);
    });
    $("chart-result").textContent = `${fit.summary}. For isp calibrate colour: --corners ${fit.sensor_corners.flat()}`;
  } catch (error) {
    $("chart-result").textContent = "";
    throw error;
  }
}

// At the last place in the pipeline that can take it.
async function addStage(name) {
  const stages = history.state.current, stage = { name, values: {}, on: true };
  let failure;
  for (let index = stages.length; index >= 0; index--) {
    const longer = stages.toSpliced(index, 0, stage);
    failure = await call("report", { stages: entries(longer) }).then(() => null, error => error);
    if (!failure) return history.change(state => { state.current = longer; });
  }
  throw failure;
}

async function save() {
  const stages = current();
  await call("save", { stages });
  saved = JSON.stringify(stages);
  $("message").value = `saved ${start.output}`;
  showControls();
}

onToggle("wipe", on => {
  viewer.wipe = on ? 0.5 : null;
  viewer.events.moved();
});
onToggle("clipping", on => { viewer.clipping = on; });
onToggle("picker", on => $("viewer").classList.toggle("picking", on));
onToggle("chart", on => {
  viewer.corners = on ? structuredClone(FIRST_CORNERS) : null;
  $("chart-tools").hidden = !on;
});
$("fit").onclick = () => viewer.zoomTo(null);
$("actual").onclick = () => viewer.zoomTo(1);
$("until").onchange = changed;
$("pin").onclick = () => history.change(state => { state.reference = structuredClone(state.current); });
$("swap").onclick = () => history.change(state => { [state.current, state.reference] = [state.reference, state.current]; });
$("undo").onclick = () => history.undo();
$("redo").onclick = () => history.redo();
$("find").onclick = () => fitChart(null);
$("fit-chart").onclick = () => fitChart(viewer.corners);
$("save").onclick = save;
$("download").onclick = async () => {
  const href = URL.createObjectURL(new Blob([await call("text", { stages: current() })]));
  element("a", { href, download: "pipeline.yaml" }).click();
};
$("add").onchange = () => {
  const name = $("add").value;
  $("add").value = "";
  return addStage(name);
};
addEventListener("beforeunload", event => isUnsaved() && event.preventDefault());
addEventListener("keydown", event => {
  const key = event.key.toLowerCase(), command = event.ctrlKey || event.metaKey;
  const typing = event.target.matches("input[type=text], select");
  let action = null;
  if (command && key === "s") action = "save";
  else if (command && key === "z" && !event.target.dataset.typing) action = event.shiftKey ? "redo" : "undo";
  else if (!command && !typing) action = { 0: "fit", 1: "actual" }[key];
  if (!action) return;
  event.preventDefault();
  $(action).click();
});

document.title = `${start.source} – isp tune`;
$("source").textContent = start.source;
$("save").title = `To ${start.output}. Ctrl-S`;
$("files").append(...start.files.map(file => new Option(file)));
$("add").append(new Option("Add a stage…", ""), ...start.installed.map(name => new Option(name)));
// Until now, a click on the toolbar would have been lost.
$("toolbar").inert = false;
changed();
