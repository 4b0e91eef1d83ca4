// The zones on a camera's picture: drawing, moving and resizing them.

import { call, path, zonePath } from './api.js';
import { $, action, fill, h, isDoubt, toast } from './dom.js';
import { nameZone } from './zone.js';

const smallest = 0.02;
const arrows = { ArrowLeft: [-0.01, 0], ArrowRight: [0.01, 0], ArrowUp: [0, -0.01], ArrowDown: [0, 0.01] };

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

const moved = ([left, top, width, height], dx, dy) => [clamp(left + dx, 0, 1 - width), clamp(top + dy, 0, 1 - height), width, height];

function between([x1, y1], [x2, y2]) {
  const [left, top] = [Math.min(x1, x2, 1 - smallest), Math.min(y1, y2, 1 - smallest)];
  return [left, top, clamp(Math.abs(x2 - x1), smallest, 1 - left), clamp(Math.abs(y2 - y1), smallest, 1 - top)];
}

function place(element, box) {
  ['left', 'top', 'width', 'height'].forEach((side, i) => (element.style[side] = `${100 * box[i]}%`));
}

export class Boxes {
  constructor(camera, stage, drawButton) {
    Object.assign(this, { camera, stage, drawButton, layer: $('.boxes', stage) });
    // A finger must tap a zone before it can move it, or scrolling would.
    document.addEventListener('click', ({ target }) => stage.contains(target) || this.grasp(null));
    drawButton.onclick = () => this.setDrawing(!this.drawing);
    stage.onpointerdown = (event) => this.drawing && this.draw(event);
    stage.onkeydown = ({ key }) => {
      if (this.drawing && key === 'Enter') this.create([0.3, 0.3, 0.4, 0.4]);
      if (key === 'Escape') this.setDrawing(false);
    };
  }

  setDrawing(drawing) {
    this.drawing = drawing;
    this.stage.classList.toggle('drawing', drawing);
    this.drawButton.textContent = drawing ? 'Cancel' : 'Draw zone';
    this.stage.tabIndex = -1;
    if (drawing) this.stage.focus();
  }

  grasp(element) {
    for (const box of this.layer.children) box.classList.toggle('grasped', box === element);
  }

  show(zones, selected) {
    if (this.busy) return;
    fill(this.layer, zones.map((zone) => zone.id), (ids) => ids.map(() =>
      h('div.box', { tabIndex: 0 }, h('span.tag', {}, h('span.title'), h('span.label')), [0, 1, 2, 3].map((corner) => h(`i.corner.c${corner}`, { corner })))));
    zones.forEach((zone, i) => {
      const element = this.layer.children[i];
      place(element, zone.box);
      element.classList.toggle('selected', zone === selected);
      element.classList.toggle('doubt', isDoubt(zone.label));
      // A small zone stays within reach inside a large one.
      element.style.zIndex = Math.round(1000 * (1 - zone.box[2] * zone.box[3]));
      $('.title', element).textContent = `${zone.title || zone.name}: `;
      $('.label', element).textContent = zone.label;
      element.onclick = () => {
        location.hash = zone.id;
        this.grasp(element);
      };
      element.onpointerdown = (event) => {
        const mayMove = event.pointerType === 'mouse' ? zone === selected : element.matches('.grasped');
        if (mayMove && !this.drawing) this.reshape(event, element, zone);
      };
      element.onkeydown = (event) => (!this.nudged || this.nudged.id === zone.id) && this.nudge(event, zone);
    });
  }

  point(event) {
    const frame = this.stage.getBoundingClientRect();
    return [clamp((event.clientX - frame.left) / frame.width, 0, 1), clamp((event.clientY - frame.top) / frame.height, 0, 1)];
  }

  // follow shows the box that shape makes of each point, and resolves to the last. A mere tap gives none.
  follow(start, element, shape) {
    let box;
    this.busy = true;
    this.stage.setPointerCapture(start.pointerId);
    this.stage.onpointermove = (event) => {
      if (box || Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 5) place(element, (box = shape(this.point(event))));
    };
    return new Promise((done) => {
      this.stage.onpointerup = this.stage.onpointercancel = (event) => {
        this.stage.onpointermove = null;
        done(event.type === 'pointerup' ? box : undefined);
      };
    });
  }

  async draw(event) {
    const [from, sketch] = [this.point(event), h('div.box.selected')];
    place(sketch, [...from, 0, 0]);
    this.layer.append(sketch);
    const box = await this.follow(event, sketch, (to) => between(from, to));
    if (box) await this.create(box);
    sketch.remove();
    this.busy = false;
  }

  create(box) {
    this.setDrawing(false);
    return nameZone('New zone', { camera: this.camera, name: '', title: '' }, (names) =>
      call('POST', path('cameras', this.camera, 'zones'), { ...names, box }));
  }

  async reshape(event, element, zone) {
    const [[x, y], [left, top, width, height], { corner }] = [this.point(event), zone.box, event.target];
    const opposite = [corner % 2 ? left : left + width, corner > 1 ? top : top + height];
    const box = await this.follow(event, element, (to) => (corner === undefined ? moved(zone.box, to[0] - x, to[1] - y) : between(opposite, to)));
    if (box) await this.save(zone, box);
    this.busy = false;
  }

  // nudge moves a zone with the arrow keys, and resizes it with Shift.
  nudge(event, zone) {
    if (event.key === 'Enter') location.hash = zone.id;
    const [[dx, dy] = [], [left, top, width, height]] = [arrows[event.key], zone.box];
    if (dx === undefined) return;
    event.preventDefault();
    const box = event.shiftKey ? between([left, top], [left + width + dx, top + height + dy]) : moved(zone.box, dx, dy);
    // Presses add up here, and are saved once they pause.
    this.nudged ??= { ...zone };
    this.busy = true;
    place(event.currentTarget, (zone.box = box));
    clearTimeout(this.timer);
    this.timer = setTimeout(async () => {
      const before = this.nudged;
      this.nudged = null;
      await this.save(before, box);
      this.busy = Boolean(this.nudged);
    }, 400);
  }

  save(zone, box) {
    const change = (to) => call('PATCH', zonePath(zone), { box: to });
    return action(async () => {
      await change(box);
      toast('The zone has moved. A taught model may need new examples.', h('button', { onclick: action(() => change(zone.box)) }, 'Undo'));
    })();
  }
}
