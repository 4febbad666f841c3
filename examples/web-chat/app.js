import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { createHandler } from 'longhaul/http';

const inPage = (name) => fileURLToPath(new URL(`page/${name}`, import.meta.url));

/** The page loads nothing from elsewhere, and no other site can frame its buttons. */
const POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'";

/** Serves the page, and the handler under /api. */
export async function createApp({ client, linkSecret }) {
  const handler = createHandler({
    client,
    agent: 'support',
    basePath: '/api',
    linkSecret,
    // Everybody is the same guest here. An application takes the user from its session.
    // A customer confirms a replacement. A refund is not named, so it waits for a manager.
    authorize: () => ({ labels: { user: 'guest' }, name: 'guest', approves: ['send_replacement'] }),
  });

  const page = { entryPoints: [inPage('main.jsx')], bundle: true, minify: true, jsx: 'automatic', write: false };
  const files = new Map([
    ['/', ['text/html', readFileSync(inPage('index.html'), 'utf8')]],
    ['/style.css', ['text/css', readFileSync(inPage('style.css'), 'utf8')]],
    ['/page.js', ['text/javascript', (await build(page)).outputFiles[0].text]],
  ]);

  return (request) => {
    const [type, body] = files.get(new URL(request.url).pathname) ?? [];
    if (!body) return handler(request);
    return new Response(body, {
      headers: { 'content-type': `${type}; charset=utf-8`, 'content-security-policy': POLICY },
    });
  };
}
