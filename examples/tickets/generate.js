// Prints made-up support tickets as a help desk exports them: node generate.js [COUNT]
const SHOPS = ['Corner Store', 'Lamps, Ltd', 'Café Süd', '北方茶馆', "The Baker's Shelf", 'Dock 4', 'Book Nook'];

/** Each has its team, as labelled by a model, and its text. */
const TICKETS = [
  ['shipping', 'Where is my parcel?\nThe tracking page says "label created", and nothing else.'],
  ['billing', 'I need an invoice with our VAT number, please.'],
  ['shipping', 'Has this shipped yet? I need it by Friday, or sooner.'],
  ['returns', 'The lamp arrived broken:\n- the shade is cracked\n- the 12" stem is bent\nI want a refund.'],
  ['shipping', 'I am moving. Can you deliver to another address?'],
  ['billing', 'My card was charged twice; can you check?'],
  ['returns', 'The parcel came, but the coat is too small.\nHow do I send it back?'],
  ['shipping', 'When will this arrive?'],
  ['billing', 'The invoice shows 49,90 €, but the shop said 39,90 €.'],
  ['shipping', 'The courier left no note, and no parcel.'],
];

const quote = (cell) => (/[",\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

console.log('id,customer,order,body,label');
for (let n = 1; n <= Number(process.argv[2] ?? 2000); n++) {
  const [name, [label, words]] = [SHOPS[n % SHOPS.length], TICKETS[n % TICKETS.length]];
  // Now and then, a customer gets the order's number wrong.
  const order = n % 47 === 0 ? n : 10_000 + n;
  const body = `Hello,\n\n${words}\n\n${name}`;
  console.log([String(n).padStart(3, '0'), name, String(order), body, label].map(quote).join(','));
}
