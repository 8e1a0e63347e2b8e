/** How well an op's name matches what was typed. */

/** Lower is better, and Infinity is no match. Spaces, underscores and case do not count. */
export function rank(name: string, typed: string): number {
  const [parts, wanted] = [words(name), words(typed)];
  const [whole, joined] = [parts.join(""), wanted.join("")];
  const at = [
    whole.startsWith(joined),
    wanted.every((word) => parts.some((part) => part.startsWith(word))),
    whole.includes(joined),
    new RegExp(`^${[...joined].join(".*")}`).test(whole), // as "cumsum" is short for cumulative_sum
  ].indexOf(true);
  // Of those that match alike, the shortest: so "log" gives log, and not log10.
  return at < 0 ? Infinity : at + name.length / (name.length + 1);
}

function words(text: string): string[] {
  return text.toLowerCase().replace(/^\s*(pg|np)\./, "").match(/[\p{L}\p{N}]+/gu) ?? [];
}
