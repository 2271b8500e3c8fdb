// The picture of the table and the spots on it, which tell Python what is clicked or dragged.

const DRAG_PIXELS = 6;
const NEAR_PIXELS = 16;
const DOUBLE_TAP_MILLISECONDS = 350;
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function add(parent, tag, className, properties = {}) {
  const element = Object.assign(document.createElement(tag), { className, ...properties });
  parent.append(element);
  return element;
}

function place(element, [x, y, width, height], view) {
  Object.assign(element.style, {
    left: `${(100 * x) / view.width}%`,
    top: `${(100 * y) / view.height}%`,
    width: `${(100 * width) / view.width}%`,
    height: `${(100 * height) / view.height}%`,
  });
}

function hasModifier(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}

function showPicture(picture, { svg, description, width, height }) {
  picture.src = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}`;
  picture.alt = description;
  picture.parentElement.style.aspectRatio = `${width} / ${height}`;
}

function distance(element, { clientX: x, clientY: y }) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
}

function watchClicks(frame, send) {
  let first = null; // the click that the next one may pair with
  frame.addEventListener("click", (event) => {
    const spot = event.target.dataset.spot ?? "";
    // A browser counts on past two clicks, or sticks at three, and may not count taps at all.
    const quick = first && event.timeStamp - first.time < DOUBLE_TAP_MILLISECONDS;
    const tappedAgain = event.pointerType === "touch" && quick && first.spot === spot;
    const double = Boolean(first && (event.detail > 1 || tappedAgain));
    first = double ? null : { spot, time: event.timeStamp };
    send({ action: "click", spot, double });
  });
}

// `lookalike(name)` gives a copy of any cards that a spot carries, and a shade for where they lay.
function watchDrags(frame, send, lookalike) {
  let drag = null;
  let dragged = false;

  function finish(spot) {
    if (dragged && spot !== null) send({ action: "drop", spot });
    drag.copy?.remove();
    drag.shade?.remove();
    drag = null;
  }
  frame.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary || event.button !== 0) return;
    if (drag) finish("");
    dragged = false;
    if (!event.target.matches(".sol-spot")) return;
    drag = { from: event.target, x: event.clientX, y: event.clientY };
    event.target.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    if (!drag || !event.isPrimary) return;
    const [across, down] = [event.clientX - drag.x, event.clientY - drag.y];
    if (!dragged) {
      if (!drag.from.isConnected) return finish(null);
      if (Math.hypot(across, down) < DRAG_PIXELS) return;
      dragged = true;
      Object.assign(drag, lookalike(drag.from.dataset.spot));
      send({ action: "lift", spot: drag.from.dataset.spot });
    }
    if (drag.copy) drag.copy.style.translate = `${across}px ${down}px`;
  });
  frame.addEventListener("pointerup", (event) => {
    if (!drag || !event.isPrimary) return;
    // Let go where it began, the card stays in hand, as after a click.
    if (distance(drag.from, event) === 0) return finish(null);
    // A pile may lie behind the controls, or behind the notebook's own bars.
    if (!frame.contains(document.elementFromPoint(event.clientX, event.clientY))) return finish("");
    const [nearest] = [...frame.querySelectorAll(".sol-spot:not([data-kind=card])")]
      .filter((spot) => distance(spot, event) < NEAR_PIXELS)
      .sort((one, other) => distance(one, event) - distance(other, event));
    finish(nearest?.dataset.spot ?? "");
  });
  frame.addEventListener("pointercancel", () => drag && finish(""));
  frame.addEventListener("keydown", (event) => drag && event.key === "Escape" && finish(null));
  // The click that the browser adds to a drag. One from the keyboard has no `detail`.
  frame.addEventListener("click", (e) => dragged && e.detail && e.stopImmediatePropagation());
}

// An arrow key moves the focus to the nearest spot that way which can be played.
function watchArrowKeys(frame) {
  function middle(element) {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  }
  frame.addEventListener("keydown", (event) => {
    const way = ARROW_KEYS[event.key];
    const live = [...frame.querySelectorAll("[data-live=true]")];
    if (!way || !live.length || hasModifier(event)) return;
    event.preventDefault();
    if (!live.includes(event.target)) return live[0].focus();
    const [x0, y0] = middle(event.target);
    function cost(spot) {
      const [x, y] = middle(spot);
      const ahead = (x - x0) * way[0] + (y - y0) * way[1];
      const aside = Math.abs((x - x0) * way[1] + (y - y0) * way[0]);
      return ahead > 1 ? ahead + 3 * aside : Infinity;
    }
    const reachable = live.filter((spot) => cost(spot) < Infinity);
    reachable.sort((one, other) => cost(one) - cost(other))[0]?.focus();
  });
}

// Like each part in controls.js, it adds its elements once, and returns what fits them to a view.
function board(stage, send) {
  const frame = add(stage, "div", "sol-board", { tabIndex: -1 });
  const picture = add(frame, "img", "sol-picture", { draggable: false });
  const layer = add(frame, "div", "sol-spots");
  let shown = null;
  watchDrags(frame, send, (name) => {
    const box = shown.spots.find((spot) => spot.name === name).carried;
    if (!box) return {};
    const [x, y, width, height] = box;
    const [shade, copy] = ["sol-shade", "sol-carried"].map((kind) => add(frame, "div", kind));
    for (const element of [shade, copy]) place(element, box, shown);
    const whole = add(copy, "img", "sol-picture", { src: picture.src });
    place(whole, [-x, -y, shown.width, shown.height], { width, height });
    return { shade, copy };
  });
  watchClicks(frame, send);
  watchArrowKeys(frame);
  // A browser takes a card that lies behind the controls to be in view.
  stage.addEventListener("focusin", ({ target }) => {
    if (target.matches(".sol-spot:focus-visible")) target.scrollIntoView({ block: "nearest" });
  });

  // Spots outlive views: a click is lost if its element goes between the press and the release.
  let known = new Map();
  return (view) => {
    shown = view;
    showPicture(picture, view);
    const focused = layer.contains(document.activeElement) && document.activeElement;
    const kept = new Map();
    let before = null;
    for (const { name, kind, label, box, live, stop, loose } of view.spots) {
      let spot = known.get(name);
      if (!spot) {
        spot = add(layer, "button", "sol-spot", { type: "button" });
        before ? before.after(spot) : layer.prepend(spot);
      }
      Object.assign(spot.dataset, { spot: name, kind, live, loose });
      spot.setAttribute("aria-label", label);
      spot.tabIndex = stop ? 0 : -1;
      place(spot, box, view);
      kept.set(name, spot);
      before = spot;
    }
    for (const [name, spot] of known) if (!kept.has(name)) spot.remove();
    known = kept;
    // From the frame, Tab goes to the first card that can move.
    if (focused && (!focused.isConnected || focused.dataset.live === "false")) {
      frame.focus({ preventScroll: true });
    }
  };
}
