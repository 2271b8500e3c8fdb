// Shows the `_view` that Python describes, and tells Python what was clicked. No rule is known here.

const AUTOPLAY_MILLISECONDS = 300;

function add(parent, tag, className, properties = {}) {
  const element = Object.assign(document.createElement(tag), { className, ...properties });
  parent.append(element);
  return element;
}

// Each part below adds its elements once, and returns a function that fits them to a view.

function board(root, send) {
  const frame = add(root, "div", "sol-board", { tabIndex: -1 });
  const picture = add(frame, "img", "sol-picture", { draggable: false });
  const layer = add(frame, "div", "sol-spots");
  frame.addEventListener("click", (event) => {
    send({ action: "click", spot: event.target.dataset.spot ?? "", double: event.detail === 2 });
  });
  frame.addEventListener("keydown", (event) => {
    if (event.key === "Escape") send({ action: "click", spot: "" });
  });

  // Spots outlive views: a click is lost if its element goes between the press and the release.
  let known = new Map();
  return (view) => {
    picture.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(view.svg)}`;
    picture.alt = view.description;
    frame.style.aspectRatio = `${view.width} / ${view.height}`;
    frame.inert = !view.spots;
    const hadFocus = frame.contains(document.activeElement);
    const kept = new Map();
    (view.spots ?? []).forEach(({ name, label, box: [x, y, width, height], live }, order) => {
      const spot = known.get(name) ?? add(layer, "button", "sol-spot", { type: "button" });
      kept.set(name, spot);
      spot.dataset.spot = name;
      spot.setAttribute("aria-label", label);
      spot.tabIndex = live ? 0 : -1;
      Object.assign(spot.style, {
        left: `${(100 * x) / view.width}%`,
        top: `${(100 * y) / view.height}%`,
        width: `${(100 * width) / view.width}%`,
        height: `${(100 * height) / view.height}%`,
        zIndex: order,
      });
    });
    for (const [name, spot] of known) if (!kept.has(name)) spot.remove();
    known = kept;
    if (hadFocus && !frame.contains(document.activeElement)) frame.focus({ preventScroll: true });
  };
}

function buttons(bar, send, status) {
  const group = add(bar, "span", "sol-buttons");
  return (view) => {
    while (group.children.length > view.buttons.length) group.lastChild.remove();
    view.buttons.forEach(({ action, label, enabled, pressed, busy }, place) => {
      const button = group.children[place] ?? add(group, "button", "sol-button", { type: "button" });
      button.dataset.action = action;
      button.textContent = label;
      button.disabled = !enabled;
      button.ariaPressed = pressed === null ? null : String(pressed);
      button.onclick = () => {
        if (busy) {
          status.textContent = busy;
          button.disabled = true;
        }
        send({ action });
      };
    });
  };
}

function dealBox(bar, send) {
  const label = add(bar, "label", "sol-deal", { textContent: "Deal " });
  const input = add(label, "input", "", { inputMode: "numeric", title: "Type a number, then Enter" });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter") send({ action: "deal", text: input.value });
  });
  return (view) => {
    input.value = view.deal;
  };
}

function scrubber(bar, model, signal) {
  let timer = null;
  let playing = false;
  const step = () => model.get("step");
  const last = () => model.get("_view").replay.last;

  function go(to) {
    model.set("step", Math.max(0, Math.min(to, last())));
    model.save_changes();
  }
  function setPlaying(on) {
    playing = on;
    clearTimeout(timer);
    toggle.textContent = on ? "Pause" : "Play";
  }
  function control(action, textContent, onclick) {
    const button = add(bar, "button", "sol-button", { type: "button", textContent, onclick });
    button.dataset.action = action;
    return button;
  }
  function jump(to) {
    setPlaying(false);
    go(to);
  }

  const back = control("back", "Back", () => jump(step() - 1));
  const toggle = control("play", "Play", () => {
    setPlaying(!playing);
    if (playing) go(step() === last() ? 0 : step() + 1);
  });
  const forward = control("forward", "Forward", () => jump(step() + 1));
  const track = add(bar, "span", "sol-track");
  const flag = add(track, "span", "sol-flag", { title: "The losing move" });
  const slider = add(track, "input", "", { type: "range", min: 0, ariaLabel: "Moves played" });
  slider.oninput = () => jump(slider.valueAsNumber);
  const counter = add(bar, "span", "sol-counter");
  signal.addEventListener("abort", () => clearTimeout(timer));

  return ({ replay }) => {
    slider.max = replay.last;
    slider.value = step();
    counter.textContent = `${replay.step} / ${replay.last}`;
    back.disabled = step() === 0;
    forward.disabled = step() === replay.last;
    toggle.disabled = replay.last === 0;
    flag.hidden = replay.mistake === null;
    flag.style.setProperty("--along", replay.mistake / replay.last);
    // The next step waits for this one's picture, so a slow kernel builds up no backlog.
    setPlaying(playing && replay.step < replay.last);
    if (playing) timer = setTimeout(() => go(step() + 1), AUTOPLAY_MILLISECONDS);
  };
}

function render({ model, el }) {
  const send = (event) => model.send(event);
  const closing = new AbortController();
  const root = add(el, "div", "sol-table");
  // Keeps JupyterLab from taking Enter, Escape and the arrow keys for its cells.
  root.dataset.lmSuppressShortcuts = "true";
  const parts = [board(root, send)];
  const bar = add(root, "div", "sol-bar");
  const note = add(root, "div", "sol-note");
  const status = add(root, "div", "sol-status", { role: "status" });
  if (model.get("_view").replay) {
    parts.push(scrubber(bar, model, closing.signal), buttons(bar, send, status));
  } else {
    parts.push(buttons(bar, send, status), dealBox(bar, send));
  }

  function update() {
    const view = model.get("_view");
    // Small enough that the whole table and its buttons fit in a laptop's window.
    const fitting = `(100vh - 240px) * ${view.width / view.height}`;
    root.style.maxWidth = `clamp(640px, ${fitting}, ${view.width}px)`;
    note.textContent = view.note ?? "";
    status.textContent = view.message;
    for (const part of parts) part(view);
    root.dataset.view = view.number;
  }
  model.on("change:_view", update);
  update();
  return () => {
    model.off("change:_view", update);
    closing.abort();
  };
}

export default { render };
