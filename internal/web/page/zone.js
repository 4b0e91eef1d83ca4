// The selected zone's card: its name, its classes and examples, teaching, and the tray.

import { call, path, zonePath } from './api.js';
import { $, action, ask, field, fill, h, isDoubt, percent, toast } from './dom.js';
import { describeTeaching } from './report.js';

// As in docs/teaching.md.
const [fewestExamples, advisedExamples] = [3, 10];

// The zone that is shown and its lesson. Each zone's last teaching is kept while the page is open.
let zone, lesson;
const teachings = new Map();

const count = (n, thing) => `${n} ${thing}${n === 1 ? '' : 's'}`;

const topicName = (title) => title.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().replace(/[^a-z0-9-]+/g, '_').replace(/^_|_$/g, '').slice(0, 64);

// nameZone asks for a title and a name. A new zone's name follows its title; an old one's must not change by accident.
export function nameZone(heading, old, save, ...more) {
  const title = h('input', { name: 'title', value: old.title, placeholder: 'Front gate', autocomplete: 'off', maxLength: 60 });
  const name = h('input', { name: 'name', value: old.name, placeholder: 'front_gate', required: true, autocomplete: 'off', autocapitalize: 'none' });
  title.oninput = () => old.name || (name.value = topicName(title.value));
  name.oninput = () => (title.oninput = null);
  return ask(heading, [field('Title', title), field('Name in topics', name), ...more], ['Save', 'primary', async () => {
    await save({ title: title.value.trim(), name: name.value.trim() });
    location.hash = `${old.camera}/${name.value.trim()}`;
  }]);
}

// addExample takes the present view, unless it is given a picture's id.
export const addExample = (to, name, picture = '') => call('POST', `${zonePath(to, 'classes', name, 'examples')}?picture=${picture}`);

// Crops are stretched to the model's shape. This shows one in its zone's own again.
export function cropOf(of, picture) {
  const image = h('img', { src: path('pictures', picture), alt: '', loading: 'lazy' });
  image.style.aspectRatio = Math.min(Math.max(of?.aspect ?? 1, 0.5), 2);
  return image;
}

function reviewExample(of, name, example) {
  const url = zonePath(of, 'classes', name, 'examples', example);
  const others = lesson.classes.filter((other) => other.name !== name);
  ask(`Example of “${name}”`, [h('img.large', { src: url, alt: '' })],
    ...others.map((other) => [`It is “${other.name}”`, 'plain', () => call('PATCH', url, { class: other.name })]),
    ['Delete', 'danger', () => call('DELETE', url)]);
}

function editClass(of, { name, examples }) {
  const [url, input] = [zonePath(of, 'classes', name), h('input', { value: name, required: true, maxLength: 60, autocapitalize: 'none' })];
  ask(`Class “${name}”`, [field('Name', input)],
    ['Rename', 'primary', () => call('PATCH', url, { name: input.value.trim() })],
    [`Delete, with ${count(examples.length, 'example')}`, 'danger', () => call('DELETE', url)]);
}

function showClass(element, of, { name, examples }, suspects) {
  $('.count', element).textContent = count(examples.length, 'example');
  $('.edit', element).onclick = () => editClass(of, { name, examples });
  $('.add', element).onclick = action(() => addExample(of, name));
  fill($('.strip', element), [examples, suspects], () => examples.toReversed().map((example) => {
    const suspect = suspects.find((s) => s.path === `${name}/${example}`);
    const title = suspect ? `Looks like “${suspect.likelier}”${suspect.left_out ? ', and was left out' : ''}` : 'Review this example';
    return h(suspect ? 'button.thumb.suspect' : 'button.thumb', { title, ariaLabel: title, onclick: () => reviewExample(of, name, example) },
      h('img', { loading: 'lazy', alt: '', src: zonePath(of, 'classes', name, 'examples', example) }));
  }));
}

// The tray holds still after a tap, or the next picture would slide under a second one.
let trayStillUntil = 0;

const fromTray = (work) => action(async ({ target }) => {
  const figure = target.closest('figure');
  figure.inert = true;
  trayStillUntil = Date.now() + 1200;
  await work().catch((error) => {
    figure.inert = false;
    throw error;
  });
});

function showTray(of) {
  if (Date.now() < trayStillUntil) return;
  const names = lesson.classes.map((c) => c.name);
  $('#doubts').hidden = !lesson.tray.length || !names.length;
  // In the order of their time, a new picture does not shift the others under a finger.
  const tray = lesson.tray.toSorted((a, b) => new Date(a.time) - new Date(b.time));
  fill($('#tray'), [tray, names, of.aspect], () => tray.map(({ picture, label, confidence }) =>
    h('figure', {}, cropOf(of, picture),
      h('button.skip', { title: 'Skip', ariaLabel: 'Skip', onclick: fromTray(() => call('DELETE', path('pictures', picture))) }, '×'),
      h('figcaption.hint', {}, isDoubt(label) ? label : `${label}, ${percent(confidence)}`),
      h('div.row', {}, names.map((name) => h('button', { onclick: fromTray(() => addExample(of, name, picture)) }, name))))));
}

function advice() {
  const least = Math.min(...lesson.classes.map((c) => c.examples.length));
  if (lesson.classes.length < 2) return 'Name two or more things that this zone can show, such as “open” and “closed”.';
  if (least < advisedExamples) return `Show the camera each class, and add about ${advisedExamples} views that differ a little. Night needs its own.`;
  return '';
}

export async function showZone(selected) {
  zone = selected;
  const answer = await call('GET', zonePath(selected)).catch(() => null); // It may just have been renamed.
  if (!answer || zone.id !== selected.id) return;
  lesson = answer;
  const teaching = teachings.get(zone.id) ?? {};
  $('#zone').hidden = false;
  $('#zone-title').textContent = zone.title || zone.name;
  if ($('#topic').value !== zone.topic) $('#topic').value = zone.topic;
  $('#advice').textContent = advice();
  $('#model').textContent = `Model: ${zone.model}`;
  $('#undo').hidden = !lesson.can_undo;
  $('#teach').textContent = teaching.running ? 'Teaching…' : 'Teach';
  $('#teach').disabled = teaching.running || lesson.classes.length < 2 || lesson.classes.some((c) => c.examples.length < fewestExamples);
  fill($('#classes'), [zone.id, lesson.classes.map((c) => c.name)], ([, names]) => names.map((name) =>
    h('div.class', {},
      h('div.row', {}, h('span.name', {}, h('strong', {}, name), h('span.count.hint')), h('button.edit.quiet', {}, 'Edit'), h('button.add', {}, '+ Add view')),
      h('div.strip'))));
  lesson.classes.forEach((c, i) => showClass($('#classes').children[i], zone, c, teaching.report?.suspects ?? []));
  fill($('#report'), teaching, describeTeaching);
  showTray(zone);
}

$('#copy').onclick = () => {
  $('#topic').select();
  // navigator.clipboard exists only with https, which few devices have.
  if (document.execCommand('copy')) toast('The topic is copied.');
};

$('#edit-zone').onclick = () => {
  const old = zone;
  const active = h('input', { value: old.active ?? '', placeholder: 'none', autocomplete: 'off', autocapitalize: 'none' });
  nameZone('Edit the zone', old, (names) => call('PATCH', zonePath(old), { ...names, active: active.value.trim() }),
    field('Label that turns a binary sensor on in Home Assistant', active));
};

$('#delete-zone').onclick = () => {
  const [url, examples] = [zonePath(zone), lesson.classes.flatMap((c) => c.examples).length];
  ask(`Delete “${zone.title || zone.name}”?`, [h('p', {}, `Its topics, its taught models and its ${count(examples, 'example')} go with it.`)],
    ['Delete', 'danger', () => call('DELETE', url)]);
};

$('#new-class').onsubmit = action(async ({ target: form }) => {
  await call('POST', zonePath(zone, 'classes'), { name: form.elements.name.value.trim() });
  form.reset();
});

$('#teach').onclick = action(async () => {
  const taught = zone;
  teachings.set(taught.id, { running: true });
  $('#teach').disabled = true;
  teachings.set(taught.id, await call('POST', zonePath(taught, 'teach')).then((report) => ({ report }), (error) => ({ failure: error.message })));
});

$('#undo').onclick = () => {
  const undone = zone;
  ask('Go back to the model before?', [h('p', {}, 'The examples stay, so you can teach again.')], ['Go back', 'primary', async () => {
    await call('POST', zonePath(undone, 'undo'));
    teachings.delete(undone.id);
  }]);
};
