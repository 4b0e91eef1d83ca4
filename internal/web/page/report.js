// What came of teaching.

import { h, percent, sentence } from './dom.js';

function confusionTable({ classes, confusion }) {
  const names = classes.map((c) => c.name);
  return h('div.scroll', {}, h('table', {},
    h('tr', {}, h('td'), [...names, 'unknown'].map((name) => h('th', { scope: 'col' }, `as ${name}`))),
    confusion.map((row, i) => h('tr', {}, h('th', { scope: 'row' }, names[i]), row.map((n, j) => h(n && i !== j ? 'td.failure' : 'td', {}, n))))));
}

export function describeTeaching({ report, failure }) {
  if (failure) return h('p.failure', {}, sentence(failure));
  if (!report) return [];
  const accuracy = report.confusion
    ? `${percent(report.accuracy)} right on examples that it had not seen.`
    : `Watch it for a while, as its accuracy could not be measured: ${report.unmeasured}.`;
  return h('div.outcome', {},
    h('p', {}, h('strong', {}, 'The new model is live. '), accuracy),
    report.confusion && confusionTable(report),
    report.suspects.length > 0 && h('p.warning', {}, 'The examples with an orange frame look mislabelled. Tap one to review it.'),
    report.warnings.map((warning) => h('p.warning', {}, `${sentence(warning)}.`)));
}
