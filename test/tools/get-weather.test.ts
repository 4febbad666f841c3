import { getWeather } from '../../src/tools/index.js';
import { failure, serve, toolError, use } from './support.js';

const PLACES = [
  { name: 'Paris', latitude: 48.85, longitude: 2.35, admin1: 'Île-de-France', country: 'France' },
  { name: 'Paris', latitude: 33.66, longitude: -95.56, admin1: 'Texas', country: 'United States' },
];
const FORECAST = {
  timezone: 'Europe/Paris',
  current_units: { temperature_2m: '°F', wind_speed_10m: 'mp/h' },
  current: { time: '2026-01-05T09:00', weather_code: 71, temperature_2m: 0, wind_speed_10m: null },
  daily_units: { temperature_2m_max: '°F' },
  daily: { time: ['2026-01-05'], weather_code: [3], temperature_2m_max: [12.5] },
};

async function openMeteo(search, status = 200) {
  const { url, requests } = await serve(({ pathname }, response) =>
    response.writeHead(status).end(JSON.stringify(pathname === '/search' ? search : FORECAST)),
  );
  return { tool: getWeather({ geocodingUrl: `${url}/search`, forecastUrl: `${url}/forecast?apikey=k` }), requests };
}

test('finds the city, then reports its weather with units', async () => {
  const { tool, requests } = await openMeteo({ results: PLACES });
  expect(await use(tool, { city: 'Paris&count=9', units: 'imperial', days: 1 })).toMatchObject({
    place: 'Paris, Île-de-France, France',
    now: { conditions: 'light snow', temperature: '0 °F', wind: 'unknown' },
    forecast: [{ time: '2026-01-05', conditions: 'overcast', high: '12.5 °F' }],
    otherMatches: ['Paris, Texas, United States'],
  });
  expect(requests.map(({ searchParams }) => Object.fromEntries(searchParams))).toMatchObject([
    { name: 'Paris&count=9' },
    { latitude: '48.85', longitude: '2.35', temperature_unit: 'fahrenheit', forecast_days: '1', apikey: 'k' },
  ]);
});

test.each([
  [200, { generationtime_ms: 0.4 }, toolError(/No city named "Atlantis"/)],
  [400, { error: true, reason: 'Bad count' }, toolError(/400: Bad count/)],
  [429, { error: true, reason: 'Slow down' }, failure('RetryableError', /Slow down/)],
  [200, 'a sign-in page', failure('RetryableError', /format/)],
])('explains the answer %i %j', async (status, body, expected) => {
  const { tool } = await openMeteo(body, status);
  await expect(use(tool, { city: 'Atlantis' })).rejects.toMatchObject(expected);
});

test('finds a small town, though the service filters by region after it counts', async () => {
  const ranked = [...Array(30).fill(PLACES[0]), ...Array(9).fill(PLACES[1])];
  const { url } = await serve(({ pathname, searchParams }, response) => {
    const results = ranked.slice(0, Number(searchParams.get('count'))).filter(({ admin1 }) => admin1 === 'Texas');
    response.end(JSON.stringify(pathname === '/search' ? { results } : FORECAST));
  });
  const tool = getWeather({ geocodingUrl: `${url}/search`, forecastUrl: url });
  const { place, otherMatches } = await use(tool, { city: 'Paris, Texas' });
  expect([place, otherMatches.length]).toEqual(['Paris, Texas, United States', 4]);
});
