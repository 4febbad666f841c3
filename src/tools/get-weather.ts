import { z } from 'zod';
import { RetryableError, ToolError } from '../agent/errors.js';
import type { Tool } from '../agent/tool.js';
import { checkOptions, is } from '../common/options.js';
import { networkDispatcher } from '../settings/network.js';
import { builtIn, OVERRIDES, type Overrides } from './support/built-in.js';
import { networkError, statusError } from './support/http.js';

const inputSchema = z.object({
  city: z.string().trim().min(1).describe('A city, then if needed its country or state: "Istanbul", "Paris, Texas"'),
  units: z.enum(['metric', 'imperial']).default('metric'),
  days: z.int().min(0).max(16).default(0).describe('Days of forecast to add, today first'),
});

export interface GetWeatherOptions extends Overrides<typeof inputSchema> {
  /** Default `https://geocoding-api.open-meteo.com/v1/search`. */
  geocodingUrl?: string;
  /** Default `https://api.open-meteo.com/v1/forecast`. */
  forecastUrl?: string;
}

/**
 * Asks Open-Meteo, whose free service is for non-commercial use. With a paid plan, put your host and `?apikey=` in the
 * two URLs.
 */
export function getWeather(options: GetWeatherOptions = {}): Tool {
  checkOptions('getWeather()', options, { geocodingUrl: is.filled, forecastUrl: is.filled, ...OVERRIDES });
  const {
    geocodingUrl = 'https://geocoding-api.open-meteo.com/v1/search',
    forecastUrl = 'https://api.open-meteo.com/v1/forecast',
    ...overrides
  } = options;
  return builtIn(overrides, {
    name: 'get_weather',
    description:
      'Get the weather now in a city, and a daily forecast if you ask for one, from Open-Meteo. ' +
      'Check that the place in the result is the one you meant; others of that name are listed.',
    inputSchema,
    idempotent: true,
    isPublic: true,
    timeout: '30 seconds',
    async run(input, { signal }) {
      // Open-Meteo takes `count` places of that name first, and only then keeps those in the region. 100 is its limit.
      const found = await ask(geocodingUrl, { name: input.city, count: 100 }, placesSchema, signal);
      const [place, ...others] = found.results.slice(0, 5);
      if (!place)
        throw new ToolError(`No city named "${input.city}" is known. Check the spelling, or try it in English.`);
      const forecast = await ask(forecastUrl, forecastQuery(place, input), forecastSchema, signal);
      return { place: formatPlace(place), ...describe(forecast), otherMatches: others.map(formatPlace) };
    },
  });
}

const placeSchema = z.object({
  name: z.string(),
  latitude: z.number(),
  longitude: z.number(),
  admin1: z.string().optional(),
  country: z.string().optional(),
});
type Place = z.output<typeof placeSchema>;

// With no match, the service leaves `results` out.
const placesSchema = z.object({ results: z.array(placeSchema).default([]) });

const value = z.union([z.string(), z.number(), z.null()]);
const forecastSchema = z.object({
  timezone: z.string(),
  current: z.record(z.string(), value),
  current_units: z.record(z.string(), z.string()),
  daily: z.record(z.string(), z.array(value)).default({}),
  daily_units: z.record(z.string(), z.string()).default({}),
});

/** Open-Meteo's variables, and what the result calls them. */
const CURRENT = {
  temperature_2m: 'temperature',
  apparent_temperature: 'feelsLike',
  relative_humidity_2m: 'humidity',
  precipitation: 'precipitation',
  wind_speed_10m: 'wind',
};
const DAILY = { temperature_2m_max: 'high', temperature_2m_min: 'low', precipitation_sum: 'precipitation' };

const formatPlace = ({ name, admin1, country }: Place) =>
  [...new Set([name, admin1, country])].filter(Boolean).join(', ');

function forecastQuery({ latitude, longitude }: Place, { units, days }: z.output<typeof inputSchema>) {
  return {
    latitude,
    longitude,
    timezone: 'auto',
    current: ['weather_code', ...Object.keys(CURRENT)].join(),
    ...(days > 0 && { daily: ['weather_code', ...Object.keys(DAILY)].join(), forecast_days: days }),
    ...(units === 'imperial' && { temperature_unit: 'fahrenheit', wind_speed_unit: 'mph', precipitation_unit: 'inch' }),
  };
}

async function ask<T>(base: string, query: object, schema: z.ZodType<T>, signal: AbortSignal): Promise<T> {
  const url = new URL(base);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, String(value));
  const [{ fetch }, dispatcher] = await Promise.all([import('undici'), networkDispatcher()]);
  const response = await fetch(url, { signal, dispatcher }).catch((error) =>
    Promise.reject(networkError(url.host, error)),
  );
  const body: unknown = await response.json().catch(() => undefined);
  if (!response.ok) {
    const reason = z.object({ reason: z.string() }).safeParse(body).data?.reason ?? response.statusText;
    throw statusError(response.status, `Open-Meteo answered ${response.status}: ${reason}`);
  }
  const parsed = schema.safeParse(body);
  if (!parsed.success) throw new RetryableError(`${url.host} did not answer in Open-Meteo's format.`);
  return parsed.data;
}

function describe({ timezone, current, current_units, daily, daily_units }: z.output<typeof forecastSchema>) {
  const forecast = daily.time?.map((_, day) => readings(DAILY, daily_units, (name) => daily[name]?.[day]));
  return { timezone, now: readings(CURRENT, current_units, (name) => current[name]), forecast };
}

type Names = Record<string, string>;

function readings(labels: Names, units: Names, read: (name: string) => z.output<typeof value> | undefined) {
  const withUnit = (name: string) => (typeof read(name) === 'number' ? `${read(name)} ${units[name]}` : 'unknown');
  return {
    time: read('time'),
    conditions: CONDITIONS[String(read('weather_code'))] ?? 'unknown',
    ...Object.fromEntries(Object.entries(labels).map(([name, label]) => [label, withUnit(name)])),
  };
}

/** The words for each WMO weather code. */
const CONDITIONS: Record<string, string> = {
  0: 'clear sky',
  1: 'mainly clear',
  2: 'partly cloudy',
  3: 'overcast',
  45: 'fog',
  48: 'fog with rime',
  51: 'light drizzle',
  53: 'drizzle',
  55: 'dense drizzle',
  56: 'light freezing drizzle',
  57: 'dense freezing drizzle',
  61: 'light rain',
  63: 'rain',
  65: 'heavy rain',
  66: 'light freezing rain',
  67: 'heavy freezing rain',
  71: 'light snow',
  73: 'snow',
  75: 'heavy snow',
  77: 'snow grains',
  80: 'light showers',
  81: 'showers',
  82: 'violent showers',
  85: 'light snow showers',
  86: 'heavy snow showers',
  95: 'thunderstorm',
  96: 'thunderstorm with light hail',
  99: 'thunderstorm with heavy hail',
};
