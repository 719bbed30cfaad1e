// The settings, with undo. A state is { current, reference }, each a list of { name, values, on }.

export class History {
  #past = [];
  #future = [];
  #gesture = null;

  constructor(state, onChange) {
    this.state = state;
    this.onChange = onChange;
  }

  get canUndo() { return this.#past.length > 0; }
  get canRedo() { return this.#future.length > 0; }

  // Changes with the same `gesture`, such as one drag of a slider, are undone together.
  change(edit, gesture = null) {
    const next = structuredClone(this.state);
    edit(next);
    if (JSON.stringify(next) === JSON.stringify(this.state)) return;
    if (!gesture || gesture !== this.#gesture) this.#past.push(this.state);
    this.#future = [];
    this.#go(next, gesture);
  }

  endGesture() { this.#gesture = null; }
  undo() { this.#move(this.#past, this.#future); }
  redo() { this.#move(this.#future, this.#past); }

  #move(from, to) {
    if (!from.length) return;
    to.push(this.state);
    this.#go(from.pop(), null);
  }

  #go(state, gesture) {
    this.state = state;
    this.#gesture = gesture;
    this.onChange();
  }
}
