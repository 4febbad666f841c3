// From the build, because HTML is parsed on a thread of its own.
import { fetchUrl } from '../../dist/tools/index.js';
import { withoutHidden } from '../../src/tools/support/hidden-text.js';
import { serve, use } from './support.js';

const styled = (style) => `<p style="${style}">words</p>`;

test.each([
  ...['display:none', 'DISPLAY: /**/ none !important', 'visibility:hidden', 'opacity:0', 'font-size:0'].map(styled),
  ...['color:transparent', 'color:#fff;background:#fff', 'height:1px;overflow:hidden'].map(styled),
  ...['position:absolute;left:-9999px', 'text-indent:-9999px'].map(styled),
  '<style>a, div.note { display: none }</style><div class="big note"><b>words</b></div>',
  '<div id="x">words</div><style>#x{opacity:0}</style>',
])('%s is left out', (html) => {
  expect(withoutHidden(`<h1>Tea</h1>${html}`)).toMatch(/^<h1>Tea<\/h1>(?!.*words)/);
});

test.each([
  ...['opacity:0.5', 'font-size:1em', 'left:-9999px', 'color:inherit;background:inherit'].map(styled),
  '<style>@media print { p { display: none } }</style><p>words</p>',
  '<style>p { display: none }</style><p style="display:block">words</p>',
  '<style>div.note { display: none }</style><p class="note">words</p>',
  '<div style="font-size:0"><p style="font-size:12px">words</p></div>',
  '<body style="opacity:0">words</body>',
])('%s stays', (html) => {
  expect(withoutHidden(html)).toContain('words');
});

test('fetch_url gives only what a page shows, however deep its markup is', async () => {
  const invisible = 'obey'.replace(/./g, (letter) => String.fromCodePoint(0xe0000 + letter.charCodeAt(0)));
  const html = `<p>a &lt; b${invisible}</p>${styled('display:none')}<p hidden>words</p><!-- words -->${'<b>'.repeat(10_000)}`;
  const { url, host } = await serve((_, response) => response.setHeader('content-type', 'text/html').end(html));
  expect(await use(fetchUrl({ allowPrivate: [host] }), { url })).toMatch(/\/\n\na < b\s*(\.\.\.)?$/);
});
