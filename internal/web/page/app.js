// Asks the device how it is doing, and hands the answer to the page's parts.

import { call, path } from './api.js';
import { Camera } from './camera.js';
import { $, fill, h, sentence } from './dom.js';
import { showTimeline } from './timeline.js';
import { showZone } from './zone.js';

const cameras = new Map();
let timer;
let latest = 0;

const chip = (text, good, title) => h(`li.chip.${good ? 'online' : 'offline'}`, { title }, text);

function showHealth({ device, accelerator, models, broker, outbox }) {
  document.title = `edged ${device}`;
  $('#device').textContent = device;
  fill($('#health'), [accelerator, models, broker.connected, outbox.backlog], () => [
    chip(accelerator.toUpperCase(), true, models.map((model) => `${model.name}: ${model.reason}`).join('\n')),
    chip(broker.connected ? 'Broker' : 'Broker offline', broker.connected, broker.address),
    !broker.connected && outbox.backlog > 0 && chip(`${outbox.backlog} waiting`, false, 'Events that wait for the broker'),
  ]);
}

const showProblems = (problems) => fill($('#problems'), problems, () => problems.map((text) => h('li', {}, sentence(text))));

async function show(health) {
  showHealth(health);
  showProblems(health.problems);
  const zones = health.cameras.flatMap((camera) =>
    camera.zones.map((zone) => Object.assign(zone, { camera: camera.name, id: `${camera.name}/${zone.name}`, title: zone.title ?? '' })));
  const selected = zones.find((zone) => `#${zone.id}` === location.hash) ?? zones[0];

  fill($('#cameras'), health.cameras.map((camera) => camera.name), (names) =>
    names.map((name) => cameras.set(name, new Camera(name)).get(name).element));
  health.cameras.forEach((camera, i) => {
    cameras.get(camera.name).show(camera, selected);
    // In one column, the selected zone follows its camera.
    cameras.get(camera.name).element.style.order = 2 * i;
    if (camera.name === selected.camera) $('#zone').style.order = 2 * i + 1;
  });
  await Promise.all([showZone(selected), showTimeline(health.outbox, zones)]);
}

async function update() {
  clearTimeout(timer);
  const turn = ++latest;
  try {
    const health = document.hidden ? null : await call('GET', path('status'));
    if (health && turn === latest) await show(health);
    document.body.classList.remove('stale');
  } catch (error) {
    showProblems([error.message]);
    document.body.classList.add('stale');
  }
  if (turn === latest) timer = setTimeout(update, 600);
}

for (const event of ['refresh', 'visibilitychange']) document.addEventListener(event, update);
addEventListener('hashchange', update);
update();
