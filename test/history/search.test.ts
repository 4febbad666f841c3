import { findIndexes } from '../../src/history/search.js';

const [INVALID_ARGUMENT, UNAVAILABLE] = [3, 14];

/** A client whose queries fail with the gRPC code that `service.code` has at the time. */
function makeClient(service) {
  const count = async () => {
    if (service.code) throw Object.assign(new Error('No.'), { code: service.code, details: 'No.', metadata: {} });
  };
  return { connection: {}, workflow: { count } };
}

test('a service that refuses the queries lacks the attributes', async () => {
  expect(await findIndexes(makeClient({ code: INVALID_ARGUMENT }))).toEqual({
    searchable: false,
    indexesLabels: false,
  });
});

test('an outage says nothing about the attributes, then or later', async () => {
  const service = { code: UNAVAILABLE };
  const client = makeClient(service);
  await expect(findIndexes(client)).rejects.toMatchObject({ code: UNAVAILABLE });
  service.code = undefined;
  expect(await findIndexes(client)).toEqual({ searchable: true, indexesLabels: true });
});
