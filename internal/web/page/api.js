// The calls of docs/api.md.

// Paths are relative, so that the page works under a proxy's prefix. A login in the page's address would make fetch fail.
export const path = (...parts) => new URL('api/' + parts.map(encodeURIComponent).join('/'), location.origin + location.pathname).href;

export const zonePath = (zone, ...rest) => path('cameras', zone.camera, 'zones', zone.name, ...rest);

async function request(method, url, body) {
  const signal = method === 'GET' ? AbortSignal.timeout(15_000) : undefined;
  const response = await fetch(url, { method, signal, body: JSON.stringify(body) }).catch(() => {
    throw new Error('The device does not answer.');
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ error: `${response.status} ${response.statusText}` }));
  throw new Error(failure.error);
}

export const call = async (method, url, body) => (await request(method, url, body)).json();

export const picture = async (url) => (await request('GET', url)).blob();

export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
