// The calls of docs/api.md.

// Paths are relative, so that the page works under a proxy's prefix. A login in the page's address would make fetch fail.
export const path = (...parts) => new URL('api/' + parts.map(encodeURIComponent).join('/'), location.origin + location.pathname).href;

export const zonePath = (zone, ...rest) => path('cameras', zone.camera, 'zones', zone.name, ...rest);

// Asking on with a password that has changed would count as guessing.
let loggedOut = false;

async function request(method, url, body) {
  if (loggedOut) throw new Error('The login no longer holds: reload the page.');
  const signal = method === 'GET' ? AbortSignal.timeout(15_000) : undefined;
  const response = await fetch(url, { method, signal, body: JSON.stringify(body) }).catch(() => {
    throw new Error('The device does not answer.');
  });
  if (response.ok) return response;
  loggedOut ||= response.status === 401;
  const failure = await response.json().catch(() => ({ error: `${response.status} ${response.statusText}` }));
  throw new Error(failure.error);
}

export const call = async (method, url, body) => (await request(method, url, body)).json();

export const picture = async (url) => (await request('GET', url)).blob();

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
