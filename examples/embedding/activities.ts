// The application's own activities.
export async function postReply(ticket: string, text: string): Promise<string> {
  return `Posted on ${ticket}: ${text}`;
}
