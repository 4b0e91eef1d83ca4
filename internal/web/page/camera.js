// A camera's card: its live picture, and its zones on it and under it.

import { call, path, picture, sleep } from './api.js';
import { Boxes } from './boxes.js';
import { $, action, fill, h, isDoubt, percent } from './dom.js';

const framePause = 120;

export class Camera {
  constructor(name) {
    this.name = name;
    this.aspect = 16 / 9;
    this.element = $('#camera').content.firstElementChild.cloneNode(true);
    this.boxes = new Boxes(name, $('.stage', this.element), $('.draw', this.element));
    const send = (command) => call('POST', path('cameras', name, 'command'), { command });
    $('.name', this.element).textContent = name;
    $('.look', this.element).onclick = action(() => send('look'));
    $('.pause', this.element).onclick = action(() => send(this.status === 'paused' ? 'resume' : 'pause'));
    new IntersectionObserver((entries) => (this.inSight = entries.at(-1).isIntersecting)).observe(this.element);
    this.play();
  }

  // play asks for pictures only while they can be seen, since each costs the device work.
  async play() {
    const image = $('img', this.element);
    do {
      if (this.inSight && !document.hidden && this.status === 'online') {
        const jpeg = await picture(path('cameras', this.name, 'picture')).catch(() => sleep(1000));
        if (jpeg) {
          const old = image.src;
          image.src = URL.createObjectURL(jpeg);
          await image.decode().catch(() => {}); // The next one replaces it.
          this.aspect = image.naturalWidth / image.naturalHeight || this.aspect;
          URL.revokeObjectURL(old);
        }
      }
      await sleep(framePause);
    } while (this.element.isConnected);
  }

  show(camera, selected) {
    this.status = this.element.dataset.status = camera.status;
    Object.assign($('.status', this.element), { textContent: camera.status, className: `status chip ${camera.status}`, title: camera.source });
    $('.pause', this.element).textContent = camera.status === 'paused' ? 'Resume' : 'Pause';
    $('.look', this.element).hidden = !camera.only_when_asked;
    $('.notice', this.element).textContent = camera.status === 'online' ? '' : `The camera is ${camera.status}`;
    this.boxes.show(camera.zones, selected);
    this.element.style.setProperty('--aspect', this.aspect);
    for (const zone of camera.zones) zone.aspect = (this.aspect * zone.box[2]) / zone.box[3];

    const list = $('.zones', this.element);
    fill(list, camera.zones.map((zone) => zone.id), (ids) =>
      ids.map((id) => h('a.zone', { href: `#${id}` }, h('span.title'), h('strong.label'), h('meter'), h('span.seen'))));
    camera.zones.forEach((zone, i) => showRow(list.children[i], zone, zone === selected));
  }
}

// showRow has the steady label, and beside it what the model sees at this moment.
function showRow(row, zone, isSelected) {
  const { label, confidence } = zone.seen ?? { label: zone.label, confidence: 0 };
  row.ariaCurrent = isSelected;
  $('.title', row).textContent = zone.title || zone.name;
  $('.label', row).textContent = zone.label;
  $('.label', row).classList.toggle('doubt', isDoubt(zone.label));
  $('meter', row).value = confidence;
  $('.seen', row).textContent = zone.seen ? `${label === zone.label ? '' : `${label}? `}${percent(confidence)}` : '';
}
