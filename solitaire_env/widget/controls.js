// The buttons, and the controls of the table that is played on.

// The second click of a double click would undo what these did, or play a hint unseen.
const ONCE_A_DOUBLE_CLICK = ["new", "merci", "hint", "play", "review", "played", "better"];

// A button that was really disabled would lose the focus, and the notebook would get the keys.
function enable(button, enabled) {
  button.setAttribute("aria-disabled", !enabled);
}

function control(parent, action, textContent, act) {
  const button = add(parent, "button", "sol-button", { type: "button", textContent });
  button.dataset.action = action;
  let acted = -Infinity;
  button.onclick = (event) => {
    // A browser counts clicks as one series for as long as they come within half a second.
    const again = event.detail > 1 && event.timeStamp - acted < DOUBLE_TAP_MILLISECONDS;
    if (again && ONCE_A_DOUBLE_CLICK.includes(action)) return;
    if (button.closest("[aria-disabled=true], [aria-busy=true]")) return;
    acted = event.timeStamp;
    act();
  };
  return button;
}

// `barFor(action)` is where a button goes, and `press(action, busy)` is called when it is pressed.
function buttons(barFor, press) {
  const made = new Map();
  return (view) => {
    for (const [action, button] of made) {
      if (view.buttons.some((each) => each.action === action)) continue;
      if (button === document.activeElement) button.closest(".sol-table").focus();
      button.remove();
      made.delete(action);
    }
    let before = null;
    for (const { action, label, enabled, pressed, busy, longest } of view.buttons) {
      const bar = barFor(action);
      if (!made.has(action)) {
        const added = control(bar, action, label, () => press(action, added.dataset.busy));
        before?.parentElement === bar ? before.after(added) : bar.prepend(added);
        made.set(action, added);
      }
      const button = (before = made.get(action));
      button.textContent = label;
      Object.assign(button.dataset, { longest, busy });
      button.ariaPressed = pressed === null ? null : String(pressed);
      enable(button, enabled);
    }
  };
}

function playControls(panel, send, root) {
  const bar = add(panel, "div", "sol-bar");
  let typed = false; // whether the box holds a number that is yet to be dealt
  let deal = null;

  function dealTyped() {
    typed = false;
    send({ action: "deal", text: input.value });
  }
  function showDeal() {
    typed = false;
    input.value = deal;
    if (document.activeElement === input) input.select();
  }
  const fitButtons = buttons(
    () => bar,
    (action, busy) => {
      if (action === "new" && typed && input.value.trim()) dealTyped();
      else send({ action }, busy);
    },
  );
  const label = add(bar, "label", "sol-deal", { textContent: "Deal " });
  const title = "Type a number, and then press Enter or New deal";
  const input = add(label, "input", "", { inputMode: "numeric", title });
  input.oninput = () => (typed = true);
  input.onmousedown = (event) => {
    if (typed) return;
    event.preventDefault(); // or the browser would put a caret in place of the selection
    input.focus();
    input.select();
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !hasModifier(event)) dealTyped();
    if (event.key === "Escape") showDeal();
  };
  // A typed number is dropped once the player turns to anything but New deal.
  const dealsIt = (element) => element === input || element?.dataset?.action === "new";
  bar.addEventListener("focusout", (event) => {
    if (typed && !dealsIt(event.relatedTarget) && document.hasFocus()) showDeal();
  });
  // Safari gives a clicked button no focus, so the box keeps it.
  bar.addEventListener("mousedown", (event) => {
    if (typed && event.target.dataset.action === "new") event.preventDefault();
  });
  root.addEventListener("keydown", (event) => {
    const action = historyKey(event);
    if (action) typed ? showDeal() : send({ action });
  });

  return (view) => {
    fitButtons(view);
    const isAnother = view.deal !== deal;
    deal = view.deal;
    if (isAnother || !typed) showDeal();
  };
}
