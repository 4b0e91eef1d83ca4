// Building blocks. Text only ever becomes text nodes, never HTML.

export const $ = (selector, within = document) => within.querySelector(selector);

// h('button.quiet', {onclick}, 'Text') makes an element. Children that are false or missing are left out.
export function h(tagAndClasses, properties, ...children) {
  const [tag, ...classes] = tagAndClasses.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const shown = new WeakMap();

// fill rebuilds an element only when its data has changed, so that taps, focus and scrolling are not lost.
export function fill(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  element.replaceChildren(...[build(data)].flat().filter(Boolean));
}

export const percent = (fraction) => `${Math.round(100 * fraction)}%`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const isDoubt = (label) => label === 'unknown' || label === 'unavailable';

// refresh has the page ask the device again at once.
export const refresh = () => document.dispatchEvent(new Event('refresh'));

let toastTimer;

export function toast(text, action) {
  const element = $('#toast');
  element.replaceChildren(h('span', {}, sentence(text)), action ?? '');
  element.hidden = false;
  element.onclick = () => (element.hidden = true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(element.onclick, 3000 + 60 * text.length + (action ? 4000 : 0));
}

// action wraps a handler that changes something: a failure is shown, and the page catches up.
export const action = (work) => async (event) => {
  event?.preventDefault();
  try {
    await work(event);
  } catch (error) {
    toast(error.message);
  }
  refresh();
};

// ask shows a dialog. A choice is [text, class, work]; the dialog stays open, with the reason, if its work fails.
export function ask(title, content, ...choices) {
  const dialog = $('dialog');
  const failure = h('p.failure', { role: 'alert' });
  const buttons = choices.map(([text, kind, work]) => Object.assign(h(`button.${kind}`, {}, text), { work }));
  const cancel = h('button.quiet', { type: 'button', onclick: () => dialog.close() }, 'Cancel');
  $('form', dialog).replaceChildren(h('h2', {}, title), ...content, failure, h('div.row.choices', {}, buttons, cancel));
  $('form', dialog).onsubmit = async (event) => {
    event.preventDefault();
    try {
      await event.submitter.work();
      dialog.close();
    } catch (error) {
      failure.textContent = sentence(error.message);
    }
    refresh();
  };
  dialog.showModal();
  if (!$('input', dialog)) cancel.focus(); // Enter must not delete anything.
  return new Promise((closed) => (dialog.onclose = closed));
}

export const field = (label, input) => h('label', {}, label, input);
