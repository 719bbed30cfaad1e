// The list of stages, with a control for each parameter that isp describes.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function written(value, digits = 15) {
  if (typeof value === "number") return String(+value.toPrecision(digits));
  if (Array.isArray(value)) return `[${value.map(each => written(each, digits)).join(", ")}]`;
  if (value === null || typeof value !== "object") return String(value);
  return `{${Object.entries(value).map(([k, v]) => `${k}: ${written(v, digits)}`).join(", ")}}`;
}

// `actions` has set(value, gesture), typed(text) and endGesture(). The result's `show` updates it.
function control(id, { name, help, choices, slider, default: usual }, actions) {
  const row = element("div", { className: "control", title: help }, element("label", { htmlFor: id }, name));
  const range = slider && element("input", { type: "range", ariaLabel: `${id} slider`, ...slider });
  const field = element(choices ? "select" : "input", { id, className: range ? "" : "wide" });
  if (range) {
    range.oninput = () => actions.set(range.valueAsNumber, id);
    range.onchange = actions.endGesture;
    row.append(range);
  }
  if (choices) {
    field.onchange = () => actions.set(field.value ? JSON.parse(field.value) : undefined);
  } else {
    Object.assign(field, { type: "text", spellcheck: false });
    if (help.endsWith("(text)")) field.setAttribute("list", "files");
    field.oninput = () => { field.dataset.typing = "yes"; };
    field.onchange = () => {
      delete field.dataset.typing;
      if (field.value.trim()) actions.typed(field.value); else actions.set(undefined);
    };
  }
  const reset = { ariaLabel: `reset ${id}`, title: "Back to the default", onclick: () => actions.set(undefined) };
  row.append(field, element("button", reset, "×"));

  row.show = (value, resolved) => {
    const isSet = value !== undefined, fallback = resolved ?? (usual === "null" ? "" : usual);
    row.classList.toggle("set", isSet);
    row.classList.toggle("table", Boolean(value?.by_gain));
    const isNumber = typeof (value ?? resolved) === "number";
    range?.classList.toggle("open", !isNumber);
    if (range) range.value = isNumber ? value ?? resolved : (slider.min + slider.max) / 2;
    if (choices) {
      const options = new Map([...choices, ...(isSet ? [value] : [])].map(each => [JSON.stringify(each), each]));
      field.replaceChildren(
        new Option(isSet || fallback === "" ? "default" : `default (${written(fallback)})`, ""),
        ...[...options].map(([json, each]) => new Option(written(each), json)));
      field.value = isSet ? JSON.stringify(value) : "";
    } else if (!field.dataset.typing) {
      field.value = isSet ? written(value) : "";
      field.placeholder = written(fallback, 4);
    }
  };
  return row;
}

export class StageList {
  #open = new Set(["white_balance", "demosaic", "exposure"]);

  // `actions` has toggle(index), set(index, key, value, gesture), typed(index, key, text) and endGesture().
  constructor(node, actions) {
    this.node = node;
    this.actions = actions;
  }

  // A section is built anew only when its controls change, so that a drag or the focus goes on.
  show(stages, reports) {
    stages.forEach((stage, index) => {
      const report = stage.on ? reports[index] : undefined, old = this.node.children[index];
      const twin = stages.findIndex(each => each.name === stage.name) < index;
      const id = twin ? `${stage.name}${index}` : stage.name;
      let section = old;
      if (old?.id !== `stage-${id}`) {
        section = this.#section(id, stage.name, index);
        if (old) old.replaceWith(section); else this.node.append(section);
      }
      section.show(stage, report);
    });
    while (this.node.children.length > stages.length) this.node.lastChild.remove();
  }

  #section(id, name, index) {
    const box = element("input", { type: "checkbox", ariaLabel: `use ${id}`, onchange: () => this.actions.toggle(index) });
    const summary = element("small"), description = element("p"), rows = element("div");
    const section = element("details", { id: `stage-${id}`, open: this.#open.has(id) },
      element("summary", {}, box, element("span", {}, name), summary), description, rows);
    section.ontoggle = () => this.#open[section.open ? "add" : "delete"](id);
    const built = new Map();
    section.show = (stage, report) => {
      box.checked = stage.on;
      section.classList.toggle("off", !stage.on);
      summary.textContent = report?.summary ?? "";
      if (report) {
        description.textContent = report.description;
        const wanted = report.controls.map(each => {
          const definition = JSON.stringify(each);
          if (!built.has(definition)) built.set(definition, this.#control(id, index, each));
          return built.get(definition);
        });
        for (const row of [...rows.children]) if (!wanted.includes(row)) row.remove();
        rows.append(...wanted.filter(row => !row.isConnected));
      }
      for (const row of rows.children) row.show(stage.values[row.key], report?.resolved[row.key]);
    };
    return section;
  }

  #control(id, index, definition) {
    const key = definition.name, { set, typed, endGesture } = this.actions;
    const actions = {
      set: (value, gesture) => set(index, key, value, gesture),
      typed: text => typed(index, key, text),
      endGesture,
    };
    return Object.assign(control(`${id}.${key}`, definition, actions), { key });
  }
}
