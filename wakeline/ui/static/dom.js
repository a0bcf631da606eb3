// Objects' text comes from tenants. It only ever becomes text nodes and attribute values, here.

export const $ = (selector) => document.querySelector(selector);

function built(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}

const present = (children) => children.flat().filter((each) => each || each === 0);

export const element = (tag, attributes, ...children) =>
  built(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// In a narrow window the heading row is hidden, and each cell shows its label.
export const cell = (label, ...children) => element("td", { "data-label": label }, ...children);

// Gives `parent` these children, and keeps each node that is there already. So the focus, a
// selection, an open call and the scroll position all survive a refresh.
export function fill(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, [...element("div", {}, ...children).childNodes]);
  // A row that moves loses the focus.
  if (focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

function byIdentity(nodes) {
  const found = new Map();
  for (const node of nodes) {
    const name = `${node.nodeName} ${node.dataset?.key ?? ""}`;
    let count = 0;
    while (found.has(`${count} ${name}`)) count += 1;
    found.set(`${count} ${name}`, node);
  }
  return found;
}

function patchChildren(parent, children) {
  const existing = byIdentity(parent.childNodes);
  const wanted = byIdentity(children);
  for (const [identity, node] of existing) {
    if (!wanted.has(identity)) node.remove();
  }
  let place = parent.firstChild;
  for (const [identity, model] of wanted) {
    const node = existing.get(identity) ?? model;
    if (!node.isEqualNode(model)) patch(node, model);
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function patch(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, [...model.childNodes]);
}
