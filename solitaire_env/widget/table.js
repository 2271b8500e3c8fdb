// Shows the `_view` that Python describes, with the parts in board.js and controls.js, which come
// before this file in one module. No rule is known here.

const PATIENCE_MILLISECONDS = 3000;

// Saving, running the cell and the like. The table keeps every other key.
function isForNotebook(event) {
  const run = event.shiftKey && event.key === "Enter";
  return run || event.ctrlKey || event.metaKey || event.altKey;
}

// Calls `freeze` once the kernel that made the widget has gone, and returns what stops the watch.
function watchKernel(model, el, freeze) {
  const kernel = model.widget_manager?.kernel; // JupyterLab's, which also tells of a crash
  const onStatus = (_, status) => /restarting|dead/.test(status) && freeze();
  const onComm = () => el.closest(".jupyter-widgets-disconnected") && freeze();
  kernel?.statusChanged?.connect(onStatus);
  kernel?.disposed?.connect(freeze);
  model.on("comm_live_update", onComm);
  onComm();
  return () => {
    kernel?.statusChanged?.disconnect(onStatus);
    kernel?.disposed?.disconnect(freeze);
    model.off("comm_live_update", onComm);
  };
}

function render({ model, el }) {
  const root = add(el, "div", "sol-table", { tabIndex: -1 });
  let waiting = null;

  // An event is an action for Python, or a step for the replay to go to.
  function send(event, busy = "") {
    if (root.classList.contains("sol-frozen")) return;
    if (event.action) {
      model.send(event);
    } else {
      model.set("step", event.step);
      model.save_changes();
    }
    const say = () => (status.textContent = busy || "Waiting for the kernel…");
    clearTimeout(waiting);
    waiting = setTimeout(say, busy ? 0 : PATIENCE_MILLISECONDS);
  }
  function freeze() {
    clearTimeout(waiting);
    root.classList.add("sol-frozen");
    status.textContent = model.get("_view").stillNotice;
  }

  const isReplay = "replay" in model.get("_view");
  const touchBoard = isReplay ? () => {} : send;
  const fitBoard = board(root, touchBoard);
  const bar = add(root, "div", "sol-bar");
  const note = add(root, "div", "sol-note");
  const status = add(root, "div", "sol-status", { role: "status" });
  const fitControls = isReplay ? replayControls(bar, send, model, root) : playControls(bar, send);

  // JupyterLab answers a press by moving the focus to the cell, which then takes keys as commands.
  root.addEventListener("mousedown", (event) => event.stopPropagation());
  root.addEventListener("dblclick", (event) => event.stopPropagation());
  root.addEventListener("keydown", (event) => {
    if (isForNotebook(event)) return;
    event.stopPropagation();
    if (event.key === "Escape") touchBoard({ action: "click", spot: "" });
  });

  let narrow = false;
  function layOut() {
    const view = model.get("_view");
    const { width, height } = narrow ? view.narrow : view;
    // The wide table is small enough to fit in a laptop's window, with its buttons.
    const tall = `(100vh - ${isReplay ? 320 : 260}px)`;
    const fitting = `clamp(640px, ${tall} * ${width / height}, ${width}px)`;
    root.style.maxWidth = narrow ? `${width}px` : fitting;
    fitBoard(narrow ? { ...view, ...view.narrow } : view);
  }
  function update() {
    const view = model.get("_view");
    clearTimeout(waiting);
    note.textContent = view.note ?? "";
    status.textContent = view.message;
    layOut();
    fitControls(view);
    root.dataset.view = view.number;
  }
  const room = new ResizeObserver(() => {
    if (!el.clientWidth) return; // hidden
    narrow = el.clientWidth < model.get("_view").narrowBelow;
    layOut();
  });

  model.on("change:_view", update);
  update();
  room.observe(el);
  const stopWatching = watchKernel(model, el, freeze);
  return () => {
    model.off("change:_view", update);
    room.disconnect();
    stopWatching();
    freeze();
  };
}

export default { render };
