// Recent changes, with the pictures that the device still has.

import { call, path, zonePath } from './api.js';
import { $, action, ask, fill, h, isDoubt, percent } from './dom.js';
import { addExample, cropOf } from './zone.js';

let moments = [];
let fetched;

function when(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? date.toLocaleTimeString() : date.toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' });
}

async function review(moment, zone) {
  const { classes } = zone ? await call('GET', zonePath(zone)) : { classes: [] };
  const picture = cropOf(zone, moment.picture);
  picture.className = 'large';
  ask(`${moment.label}, ${when(moment.time)}`, [picture],
    ...classes.map(({ name }) => [`Add to “${name}”`, 'plain', () => addExample(zone, name, moment.picture)]));
}

function describe(moment, zone) {
  const { picture, label, previous, confidence, time } = moment;
  return h('li', {},
    picture ? h('button.thumb', { ariaLabel: 'Show the picture', onclick: action(() => review(moment, zone)) }, cropOf(zone, picture)) : h('span.thumb'),
    h('span.what', {},
      h('span', {}, h(isDoubt(label) ? 'strong.doubt' : 'strong', {}, label), !isDoubt(label) && h('span.hint', {}, ` ${percent(confidence)}`)),
      h('span.hint', {}, `${zone?.title || `${moment.camera}/${moment.zone}`} · was ${previous}`)),
    h('time.hint', { dateTime: time }, when(time)));
}

export async function showTimeline({ epoch, seq }, zones) {
  if (fetched !== epoch + seq) {
    moments = await call('GET', path('timeline'));
    fetched = epoch + seq;
  }
  const zoneOf = (moment) => zones.find((zone) => zone.id === `${moment.camera}/${moment.zone}`);
  fill($('#timeline'), [moments, zones.map((zone) => zone.title), new Date().toDateString()], () =>
    moments.length ? moments.map((moment) => describe(moment, zoneOf(moment))) : h('li.hint', {}, 'No label has changed yet.'));
}
