// Prints made-up support tickets, one a line: node generate.js [COUNT]
const QUESTIONS = [
  'Where is my parcel?',
  'Has my order shipped yet?',
  'The tracking page shows nothing. Can you check?',
  'When will this arrive?',
];

for (let n = 1; n <= Number(process.argv[2] ?? 2000); n++) {
  const words = n % 10 === 0 ? 'It arrived broken. I want a refund.' : QUESTIONS[n % QUESTIONS.length];
  console.log(`Ticket ${n}, order ${10_000 + n}: ${words}`);
}
